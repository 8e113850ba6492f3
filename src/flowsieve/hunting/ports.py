"""What ports are assigned to, as far as it bears on a hunt."""

from flowsieve.hunting.summary import Flag

DNS_PORT = 53
EPHEMERAL_START = 32_768
WEB = (80, 443)
ECHO_TYPES = (8, 128)
"""ICMP and ICMPv6 pings. Other types are errors and discovery, which a host's stack sends."""

HOUSEKEEPING = (53, 67, 68, 123, 137, 138, 161, 162, 514, 546, 547, 853, 1900, 5351, 5353, 5355)
"""Names, addresses, time, monitoring and discovery: regular by design."""
HOUSEKEEPING_PACKET_BYTES = 600
PING_BYTES = 100
"""Their mean payload stays under this. Larger packets on such a port carry something else."""
PUSH_AND_VPN = (500, 993, 1194, 1883, 3478, 4500, 5060, 5061, 5222, 5223, 5228, 8883, 51820)
"""Protocols whose purpose is to stay connected."""
EVERYDAY = (*WEB, *HOUSEKEEPING, *PUSH_AND_VPN, 25, 110, 143, 465, 587, 995)
"""Never called rare, however few hosts use them."""

EXPECTED_SERVICE = {22: Flag.SSH, 53: Flag.DNS, 80: Flag.HTTP, 123: Flag.NTP, 443: Flag.TLS}

LOGIN = (21, 22, 23, 1433, 1521, 2222, 2323, 3306, 3389, 5432, 5900, 5985, 5986, 6379, 27017)
BUSY_LOGIN = (25, 88, 110, 143, 389, 445, 465, 587, 636, 993, 995)
"""Logins too, but ordinary clients open many short sessions to these."""

WINDOWS_ADMINISTRATION = (135, 139, 445, 3389, 5985, 5986)
ADMINISTRATION = (*WINDOWS_ADMINISTRATION, 22, 23, 5900)
DIRECTORY = (88, 389, 636, 3268)
"""Kerberos and LDAP, which mark a domain controller."""
