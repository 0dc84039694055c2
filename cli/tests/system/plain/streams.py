"""Streams of packets, and loads on the CPU and on memory, whose sizes are known."""
import ctypes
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


def tcp_sink():
    connection, _ = socket.create_server(("", PORT)).accept()
    while connection.recv(9000):
        pass


def tcp_stream():
    connection, _ = socket.create_server(("", PORT)).accept()
    for _ in ticks():
        connection.sendall(bytes(100))


def tcp_watch():
    sock = socket.create_connection(("srv", PORT))
    while sock.recv(9000):
        pass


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


def lower_spike():
    """Starts with a higher peak than it ever has in the window."""
    b"x" * 200_000_000
    print("loaded", flush=True)
    while True:
        time.sleep(0.7)
        b"x" * 60_000_000


def forks():
    """Five processes share 80 MB."""
    shared = b"x" * 80_000_000
    if all(os.fork() for _ in range(4)):
        print("loaded", len(shared), flush=True)
    time.sleep(60)


def headless():
    """Holds 80 MB in a thread that outlives the first."""
    held = b"x" * 80_000_000
    threading.Thread(target=time.sleep, args=[60]).start()
    print("loaded", len(held), flush=True)
    ctypes.CDLL(None).pthread_exit(None)


def deaf(how):
    sock = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    sock.bind(("::", PORT))
    sock.recv(1)
    if how == "closed":
        sock.close()
    time.sleep(60)


def beating_echo():
    """Sleeps on every 40th request, while its heartbeats go on."""
    def beat():
        for _ in ticks():
            heart.sendto(b"%f" % time.monotonic(), ("cli", PORT + 1))

    heart, sock = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    sock.bind(("", PORT))
    threading.Thread(target=beat).start()
    for count in range(1, 10**9):
        data, sender = sock.recvfrom(100)
        time.sleep(0.3 if count % 40 == 0 else 0)
        sock.sendto(data, sender)


def ask():
    """Waits for each reply."""
    heart, sock = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    heart.bind(("", PORT + 1))
    threading.Thread(target=lambda: all(heart.recv(100) for _ in range(10**9))).start()
    while True:
        sock.sendto(b"%f" % time.monotonic(), ("srv", PORT))
        sock.recv(100)
        time.sleep(0.01)


globals()[sys.argv[1]](*sys.argv[2:])
