"""Sends a burst of numbered datagrams to h2, which stores what the link did to them.

Usage: see_link.py send|receive PREFIX. The two ends meet through files that start with PREFIX.
"""

import json
import os
import socket
import struct
import sys
import time

COUNT = 100
role, prefix = sys.argv[1:]
family, _, _, _, address = socket.getaddrinfo("h2", 7777, type=socket.SOCK_DGRAM)[0]
sock = socket.socket(family, socket.SOCK_DGRAM)


def send():
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 2)  # ECN-capable
    while not os.path.exists(prefix + ".ready"):
        time.sleep(0.02)
    with socket.socket(family, socket.SOCK_DGRAM) as route:
        route.connect(address)
        own = route.getsockname()[0]
    for number in range(COUNT):
        sock.sendto(struct.pack("id1184s", number, time.monotonic(), own.encode()), address)
        # The first one may earn an ICMP error, which the others heed.
        time.sleep(0.2 if number == 0 else 0)
    time.sleep(0.9)
    os.remove(prefix + ".ready")


def receive():
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
    sock.bind(("", 7777))
    sock.settimeout(0.05)
    open(prefix + ".ready", "w").close()
    numbers, delays, marked, translated = [], [], 0, 0
    while os.path.exists(prefix + ".ready"):
        try:
            data, ancillary, _, sender = sock.recvmsg(2000, 64)
        except TimeoutError:
            continue
        number, sent, own = struct.unpack("id1184s", data)
        numbers.append(number)
        delays.append(1000 * (time.monotonic() - sent))
        marked += any(tos[0] & 3 == 3 for _, _, tos in ancillary)
        translated += sender[0].encode() != own.rstrip(b"\0")
    seen = {
        "min_ms": min(delays, default=0),
        "max_ms": max(delays, default=0),
        "lost": COUNT - len(set(numbers)),
        "copies": len(numbers) - len(set(numbers)),
        "overtaken": sum(a > b for a, b in zip(numbers, numbers[1:])),
        "marked": marked,
        "translated": translated,
        "over_ipv6": len(numbers) * (family == socket.AF_INET6),
    }
    with open(prefix + ".json", "w") as file:
        json.dump(seen, file)


{"send": send, "receive": receive}[role]()
