"""The ports that mark a host as the server when nothing else tells who began a connection."""

import numpy as np

# Those that Zeek's standard scripts take for a server's.
_TCP_SERVERS = (
    "21 22 25 53 79 80 81 88 110 135 139 143 389 443 445 465 502 563 585 587 614 631 636 989 990 "
    "992 993 995 1080 1434 1883 2811 3128 3268 3306 3389 5222 5223 5269 5432 6379 6666 6667 6668 "
    "6669 8000 8080 8888 20000"
)
_UDP_SERVERS = (
    "53 67 88 123 137 161 162 389 443 514 1812 2123 2152 3389 3544 4789 5060 5072 5353 5355 6081 "
    "20000"
)
IS_SERVER_PORT = np.zeros((2, 1 << 16), np.bool_)
"""Indexed by the protocol, 0 for TCP and 1 for UDP, and then the port."""
IS_SERVER_PORT[0, [int(port) for port in _TCP_SERVERS.split()]] = True
IS_SERVER_PORT[1, [int(port) for port in _UDP_SERVERS.split()]] = True
DNS_PORTS = (53, 137, 5353, 5355)
