"""Simulated packets, and capture files that hold them. Nothing is ever sent."""

import io
import random
import struct
from ipaddress import ip_address

import dpkt

from flowsieve.readers.blocks import BlockStream
from flowsieve.readers.capture.connections import read_capture, read_capture_traffic
from flowsieve.readers.contract import ReadOptions, Source
from flowsieve.readers.traffic_batches import join_traffic
from flowsieve.records.records import join_batches

CLIENT, SERVER = "192.0.2.1", "198.51.100.2"
CLIENT6, SERVER6 = "2001:db8::1", "2001:db8::2"
START = 1_700_000_000
RAW_IP = 101
_FLAGS = {"F": 0x01, "S": 0x02, "R": 0x04, "A": 0x10}


def ip(body, protocol, source=CLIENT, target=SERVER, **fields):
    ends = {"src": ip_address(source).packed, "dst": ip_address(target).packed}
    body = bytes(body)
    if ":" in source:
        return dpkt.ip6.IP6(nxt=protocol, plen=len(body), hlim=64, **ends).pack_hdr() + body
    return dpkt.ip.IP(p=protocol, len=20 + len(body), **ends, **fields).pack_hdr() + body


def segment(flags, seq=0, ack=0, payload=b"", sport=40000, dport=7000):
    bits = sum(_FLAGS[letter] for letter in flags)
    numbers = {"seq": seq % 2**32, "ack": ack % 2**32}
    return bytes(dpkt.tcp.TCP(sport=sport, dport=dport, flags=bits, data=payload, **numbers))


def datagram(payload=b"hello", sport=40000, dport=7000):
    return bytes(dpkt.udp.UDP(sport=sport, dport=dport, ulen=8 + len(payload), data=payload))


def udp(payload=b"hello", sport=40000, dport=7000, source=CLIENT, target=SERVER):
    return ip(datagram(payload, sport, dport), 17, source, target)


def conversation(script, port=7000, first=(1000, 5000), client_port=40000):
    """ ">S <SA >A:10" is a SYN from the client, its answer, and ten bytes. "+5" waits 5 seconds.

    A step that ends in "!" is not captured, and one that ends in "*" will be sent again.
    """
    numbers, time, packets = list(first), 0.0, []
    for step in script.split():
        if step.startswith("+"):
            time += float(step)
            continue
        side = int(step[0] == "<")
        flags, _, content = step[1:].rstrip("!*").partition(":")
        payload = bytes(int(content or 0)) if content.isdigit() or not content else content.encode()
        ports, hosts = ((client_port, port), (CLIENT, SERVER))
        order = slice(None, None, -1 if side else 1)
        body = segment(flags, numbers[side], numbers[1 - side], payload, *ports[order])
        if not step.endswith("!"):
            packets.append((time, ip(body, 6, *hosts[order])))
        if not step.endswith("*"):
            numbers[side] += len(payload) + ("S" in flags) + ("F" in flags)
        time += 0.01
    return packets


def pcap(packets, link=RAW_IP, order="<", nanoseconds=False, snap=1 << 18):
    """Each packet is a time in seconds from START, and a frame."""
    magic, ticks = (0xA1B23C4D, 10**9) if nanoseconds else (0xA1B2C3D4, 10**6)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap, link)]
    for time, frame in packets:
        seconds, fraction = divmod(round(time * 10**6) * ticks // 10**6, ticks)
        header = (START + seconds, fraction, len(frame[:snap]), len(frame))
        parts.append(struct.pack(order + "IIII", *header) + frame[:snap])
    return b"".join(parts)


def pcapng(packets, link=RAW_IP):
    file = io.BytesIO()
    writer = dpkt.pcapng.Writer(file, snaplen=1 << 18, linktype=link)
    for time, frame in packets:
        writer.writepkt(frame, START + time)
    return file.getvalue()


def batches(*blocks, **options):
    source = Source("simulated.pcap", b"", BlockStream(filter(None, blocks)))
    return read_capture(source, ReadOptions(), **options)


def connections(*blocks, **options):
    return join_batches(batches(*blocks, **options))


def only(capture):
    """The one connection in a capture."""
    (row,) = connections(capture).table.iter_rows(named=True)
    return row


def events(*blocks):
    source = Source("simulated.pcap", b"", BlockStream(filter(None, blocks)))
    return join_traffic(list(read_capture_traffic(source, ReadOptions()))).events.sort("row")


def dns_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def dns(name, kind=1, answers=None, status=0, number=7):
    """A query, or with `answers`, each a record type and its data, a response."""
    flags = 0x0100 if answers is None else 0x8180 | status
    header = struct.pack("!6H", number, flags, 1, len(answers or ()), 0, 0)
    records = (
        struct.pack("!HHHIH", 0xC00C, record, 1, 60, len(data)) + data
        for record, data in answers or ()
    )
    return header + dns_name(name) + struct.pack("!HH", kind, 1) + b"".join(records)


def look_up(time, name, kind=1, answers=(), status=0, client=CLIENT, server=SERVER, port=40000):
    return [
        (time, udp(dns(name, kind), port, 53, client, server)),
        (time + 0.02, udp(dns(name, kind, answers, status), 53, port, server, client)),
    ]


def _sized(data, width):
    return len(data).to_bytes(width) + data


def client_hello(name, padding=0, record_size=1 << 14):
    """`padding` bytes of key share come before the server name, if there is one."""
    extensions = b"\x00\x15" + _sized(bytes(padding), 2)
    if name:
        extensions += b"\x00\x00" + _sized(_sized(b"\0" + _sized(name.encode(), 2), 2), 2)
    body = b"\x03\x03" + bytes(32) + _sized(bytes(32), 1) + _sized(b"\x13\x01", 2) + b"\x01\x00"
    hello = b"\x01" + _sized(body + _sized(extensions, 2), 3)
    parts = (hello[at : at + record_size] for at in range(0, len(hello), record_size))
    return b"".join(b"\x16\x03\x01" + _sized(part, 2) for part in parts)


def segments(message, size=1400, port=443, seq=1001):
    """A message from the client, cut into packets."""
    return [
        ip(segment("A", seq + at, 1, message[at : at + size], 40000, port), 6)
        for at in range(0, len(message), size)
    ]


def session(time, request, reply, client, server, client_port, port=443):
    """A whole TCP connection: `request` is sent, and `reply` bytes come back."""
    sends = [(0, "A", request[at : at + 1400]) for at in range(0, len(request), 1400)]
    sends += [(1, "A", bytes(min(1400, reply - at))) for at in range(0, reply, 1400)]
    steps = [(0, "S", b""), (1, "SA", b""), *sends, (0, "FA", b""), (1, "FA", b""), (0, "A", b"")]
    numbers, packets = [1000, 5000], []
    for place, (side, flags, payload) in enumerate(steps):
        order = slice(None, None, -1 if side else 1)
        body = segment(flags, *numbers[order], payload, *(client_port, port)[order])
        packets.append((time + 0.01 * place, ip(body, 6, *(client, server)[order])))
        numbers[side] += len(payload) + ("S" in flags) + ("F" in flags)
    return packets


TUNNEL = {"host": "10.1.0.11", "domain": "quiet-harbour-relay.net"}
BEACON = {"host": "10.1.0.12", "domain": "metrics-sync-node.com"}


def simulated_intrusions(hours=6, seed=0):
    """Packets of eight browsing hosts, one of which has `TUNNEL` and another `BEACON`.

    The beacon's domain has another address at each check-in, so only its name ties them together.
    """
    draw, resolver, packets = random.Random(seed), "10.1.0.2", []

    def visit(time, host, name, address, reply):
        port, found = draw.randrange(32768, 61000), [(1, ip_address(address).packed)]
        packets.extend(look_up(time, name, 1, found, 0, host, resolver, port))
        hello = client_hello(name, padding=1700)
        packets.extend(session(time + 0.05, hello, reply, host, address, port))

    for host in (f"10.1.0.{number}" for number in range(10, 18)):
        for _ in range(10 * hours):
            site, time = int(draw.paretovariate(0.6)) % 200, draw.uniform(0, hours * 3600)
            name = f"www.site-{site}.org"
            visit(time, host, name, f"93.184.{site}.34", draw.randrange(500, 6000))
    for beat in range(hours * 30):
        time, address = 120 * beat + draw.uniform(0, 6), f"45.{60 + beat // 200}.{beat % 200}.9"
        visit(time, BEACON["host"], f"cdn.{BEACON['domain']}", address, 900)
    time = 1800.0
    for _ in range(600):
        time += draw.expovariate(1.0)
        name = f"{draw.randbytes(30).hex()}.{draw.randbytes(24).hex()}.{TUNNEL['domain']}"
        reply, port = (
            [(16, _sized(draw.randbytes(40).hex().encode(), 1))],
            draw.randrange(32768, 61000),
        )
        packets.extend(look_up(time, name, 16, reply, 0, TUNNEL["host"], resolver, port))
    return sorted(packets)
