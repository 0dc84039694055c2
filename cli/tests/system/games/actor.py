"""Programs with known timing, which report through the kit. The first argument names one."""
import itertools
import os
import socket
import statistics
import sys
import time

import paddlebench

udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)


def talk(sender, host, port):
    print("{Player 1} joined", flush=True)
    paddlebench.ready()
    for tick in itertools.count():
        paddlebench.send(sender, tick)
        udp.sendto(f"{sender} {tick}".encode(), (host, int(port)))
        time.sleep(0.05)


def messages(port):
    udp.bind(("", int(port)))
    paddlebench.ready()
    while True:
        if words := udp.recv(99).decode().split():
            yield words


def relay(port, host):
    for sender, tick in messages(port):
        paddlebench.stage(sender, tick, "server")
        time.sleep(0.015)
        udp.sendto(f"{sender} {tick}".encode(), (host, int(port)))


def show(port):
    for sender, tick in messages(port):
        paddlebench.stage(sender, tick, "arrival")
        time.sleep(0.005)
        paddlebench.deliver(sender, tick)


def watch(host, port):
    """Keeps in touch with a server, and never delivers anything."""
    paddlebench.ready()
    while True:
        udp.sendto(b"", (host, int(port)))
        time.sleep(0.05)


def join():
    print(time.monotonic(), os.environ["PADDLEBENCH_ADDR"], flush=True)
    time.sleep(600)


def ping(port, count):
    """Prints the median round trip, and the address that the server saw."""
    udp.settimeout(5)
    times = []
    for _ in range(int(count)):
        start = time.monotonic()
        udp.sendto(b"hello", ("127.0.0.1", int(port)))
        seen = udp.recv(99).decode()
        times.append(1e3 * (time.monotonic() - start))
    print(statistics.median(times), seen)


globals()[sys.argv[1]](*sys.argv[2:])
