"""Streams of packets, and loads on the CPU and on memory, whose sizes are known."""
import os
import socket
import subprocess
import sys
import threading
import time

PORT = 7000
TICK = 0.02


def ticks():
    start = time.monotonic()
    for tick in range(10**9):
        time.sleep(max(0, start + tick * TICK - time.monotonic()))
        yield tick


def echo(stop_after="inf"):
    """Falls silent for good so many seconds after its first packet."""
    sock = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    sock.bind(("::", PORT))
    end = None
    while True:
        data, sender = sock.recvfrom(9000)
        end = end or time.monotonic() + float(stop_after)
        if time.monotonic() < end:
            sock.sendto(data, sender)


def send(size="200"):
    """Every datagram is the same."""
    family, kind, _, _, server = socket.getaddrinfo("srv", PORT, type=socket.SOCK_DGRAM)[0]
    sock = socket.socket(family, kind)
    for _ in ticks():
        sock.sendto(bytes(int(size)), server)


def tcp_serve():
    """Pauses once for 400 ms, while its kernel goes on acknowledging."""
    connection, _ = socket.create_server(("", PORT)).accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for count in range(10**9):
        connection.sendall(connection.recv(9000))
        if count == 50:
            print("gc pause", flush=True)
            time.sleep(0.4)


def tcp_send():
    sock = socket.create_connection(("srv", PORT))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=lambda: list(iter(lambda: sock.recv(9000), b"")), daemon=True).start()
    for _ in ticks():
        sock.sendall(bytes(100))


def burn(seconds):
    end = time.thread_time() + float(seconds)
    while time.thread_time() < end:
        pass


def in_child(seconds):
    if os.fork() == 0:
        burn(seconds)
        os._exit(0)
    os.wait()


def load(place):
    """Uses a fifth of a core in all, by the kernel's own account of it and its children."""
    def used():
        return time.process_time() + sum(os.times()[2:4])

    start, before = time.monotonic(), used()
    for _ in ticks():
        owed = 0.2 * (time.monotonic() - start) - (used() - before)
        if owed > 0 and place == "children":
            in_child(owed)
        elif owed > 0:
            burn(owed)


def daemon():
    """Leaves the load to an orphan in a session of its own."""
    subprocess.run(["setsid", "--fork", sys.executable, __file__, "load", "itself"], check=True)
    time.sleep(60)


def spike():
    """Has 150 MB for a moment of every second."""
    while True:
        b"x" * 150_000_000
        time.sleep(1)


globals()[sys.argv[1]](*sys.argv[2:])
