"""A small reliable-UDP game in which a fault can be planted. The server relays each player's input
to the others, and both hops resend what is not acknowledged.

Usage: planted_game.py server|player. PLANT names the fault, such as `server-pause`.
"""

import json
import os
import select
import socket
import struct
import sys
import time

PORT = 7777
TICK_S = 1 / 60
INPUT_BYTES = 160
PAUSE_S, PAUSE_EVERY_S = 0.2, 1.3
HEADER = struct.Struct("!?I")

Address = tuple[str, int]


class Channel:
    """Delivers every message once, in any order."""

    def __init__(self, port: int) -> None:
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("", port))
        self.count = 0
        self.round_trip = 0.1
        self.unacknowledged: dict[int, tuple[float, int, Address, bytes]] = {}
        self.seen: set[tuple[Address, int]] = set()

    def send(self, message: bytes, to: Address) -> None:
        self.count += 1
        packet = HEADER.pack(False, self.count) + message
        self.unacknowledged[self.count] = (time.monotonic(), 1, to, packet)
        self.socket.sendto(packet, to)

    def receive(self, timeout: float) -> tuple[bytes, Address] | None:
        if not select.select([self.socket], [], [], max(0.0, timeout))[0]:
            self.resend()
            return None
        packet, sender = self.socket.recvfrom(2000)
        is_ack, number = HEADER.unpack_from(packet)
        if is_ack:
            if (sent := self.unacknowledged.pop(number, None)) is not None:
                self.round_trip += (time.monotonic() - sent[0] - self.round_trip) / 8
            return None
        self.socket.sendto(HEADER.pack(True, number), sender)
        if (sender, number) in self.seen:
            return None
        self.seen.add((sender, number))
        return packet[HEADER.size:], sender

    def resend(self) -> None:
        now = time.monotonic()
        for number, (sent, tries, to, packet) in self.unacknowledged.items():
            if now - sent > tries * (self.round_trip + 0.15):
                self.unacknowledged[number] = (now, tries + 1, to, packet)
                self.socket.sendto(packet, to)


class Pauses:
    def __init__(self, is_planted: bool) -> None:
        self.due = time.monotonic() + PAUSE_EVERY_S if is_planted else float("inf")

    def take_if_due(self) -> None:
        if time.monotonic() >= self.due:
            print("gc pause", file=sys.stderr, flush=True)
            time.sleep(PAUSE_S)
            self.due += PAUSE_EVERY_S


def serve(plant: str) -> None:
    channel, players, pauses = Channel(PORT), set(), Pauses(plant == "server-pause")
    while True:
        pauses.take_if_due()
        if (received := channel.receive(0.002)) is None:
            continue
        message, sender = received
        players.add(sender)
        # Three players send an input every 5.6 ms.
        done = time.thread_time() + (0.0058 if plant == "server-cpu" and message else 0)
        while time.thread_time() < done:
            pass
        for player in players - {sender} if message else ():
            channel.send(message, player)


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def play(plant: str) -> None:
    channel, me = Channel(0), os.environ["PADDLEBENCH_HOST"]
    server = (socket.gethostbyname("hub"), PORT)
    channel.send(b"", server)
    while channel.unacknowledged:
        channel.receive(0.01)
    report(ready=True)
    start = json.loads(sys.stdin.readline())["start_ns"] / 1e9
    pauses = Pauses(plant == "player-pause" and me == "a")
    for tick in range(10**9):
        due = start + tick * TICK_S
        while time.monotonic() < due:
            if (received := channel.receive(min(0.002, due - time.monotonic()))) is not None:
                sender, number = received[0].split()
                report(**{"deliver": int(number), "from": sender.decode()})
        pauses.take_if_due()
        report(send=tick, due_ns=int(due * 1e9))
        channel.send(f"{me} {tick}".encode().ljust(INPUT_BYTES), server)


if __name__ == "__main__":
    {"server": serve, "player": play}[sys.argv[1]](os.environ.get("PLANT", ""))
