"""How a capture file starts."""

PCAP_KINDS = {0xA1B2C3D4: (1000, 16), 0xA1B23C4D: (1, 16), 0xA1B2CD34: (1000, 24)}
"""For each magic number, the nanoseconds in a tick and the bytes in a packet's header."""
PCAPNG_SECTION = 0x0A0D0D0A


def is_capture(head: bytes) -> bool:
    magics = {int.from_bytes(head[:4], order) for order in ("big", "little")}
    return not magics.isdisjoint((*PCAP_KINDS, PCAPNG_SECTION))
