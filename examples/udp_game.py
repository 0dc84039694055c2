#!/usr/bin/env python3
"""A game loop for `protocol: command`: every tick, send an input to every peer over UDP."""
import json
import os
import select
import socket
import sys
import time

PORT = 7777
ME = os.environ["PADDLEBENCH_HOST"]
PEERS = os.environ["PADDLEBENCH_PEERS"].split()
PERIOD_NS = 1e9 / float(os.environ["PADDLEBENCH_TICK_RATE"])
WORK_NS = int(float(os.environ.get("WORK_MS", "0")) * 1e6)  # Stands for a slower build.


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def receive_until(sock: socket.socket, deadline_ns: int) -> None:
    while (left_ns := deadline_ns - time.monotonic_ns()) > 0:
        if select.select([sock], [], [], left_ns / 1e9)[0]:
            message = sock.recv(1500).decode()
            report(deliver=message, time_ns=time.monotonic_ns())


def main() -> None:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind(("", PORT))
    report(ready=True)
    start_ns = json.loads(sys.stdin.readline())["start_ns"]
    for tick in range(sys.maxsize):
        due_ns = start_ns + int(tick * PERIOD_NS)
        receive_until(sock, due_ns + WORK_NS)
        message = f"{ME}:{tick}"
        for peer in PEERS:
            sock.sendto(message.encode(), (peer, PORT))
        report(send=message, due_ns=due_ns)


if __name__ == "__main__":
    main()
