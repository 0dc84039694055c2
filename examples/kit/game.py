"""The game of game.c, on plain UDP: `game.py server`, or `game.py player HOST NUMBER`."""
import itertools
import os
import select
import socket
import struct
import sys
import time
from collections.abc import Iterator

import paddlebench

PORT = 7777
PERIOD = 1 / 60
INPUT = struct.Struct("<ii")  # A player and its tick.
TRACE = "TRACE" in os.environ


def receive(sock: socket.socket, deadline: float) -> Iterator[tuple[bytes, tuple[str, int]]]:
    while (left := deadline - time.monotonic()) > 0:
        if select.select([sock], [], [], left)[0]:
            yield sock.recvfrom(65535)


def serve(sock: socket.socket) -> None:
    sock.bind(("", PORT))
    latest: dict[tuple[str, int], bytes] = {}
    for due in itertools.count(time.monotonic(), PERIOD):
        for packet, address in receive(sock, due):
            player, tick = INPUT.unpack(packet)
            paddlebench.stage(player, tick, "server")
            latest[address] = packet
        for address in latest:
            sock.sendto(b"".join(latest.values()), address)


def play(sock: socket.socket, server: str, me: int) -> None:
    sock.connect((server, PORT))
    paddlebench.ready()
    for own_tick, due in enumerate(itertools.count(time.monotonic() + PERIOD, PERIOD)):
        now = time.monotonic()
        paddlebench.send(me, own_tick)
        sock.send(INPUT.pack(me, own_tick))
        if TRACE:
            print("sent", me, own_tick, now, flush=True)
        for snapshot, _ in receive(sock, due):
            for player, tick in INPUT.iter_unpack(snapshot):
                now = time.monotonic()
                if player == me:
                    paddlebench.confirm(me, tick, latest=True)
                else:
                    paddlebench.deliver(player, tick, latest=True)
                if TRACE:
                    print("saw", player, tick, now)


if __name__ == "__main__":
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    if sys.argv[1] == "server":
        serve(udp)
    else:
        play(udp, sys.argv[2], int(sys.argv[3]))
