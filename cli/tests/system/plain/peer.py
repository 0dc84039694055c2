"""Servers and clients whose timing and counts are known. The first argument names one.

`ssl` is imported only where it is used, because guests lack its library.
"""
import os
import signal
import socket
import sys
import threading
import time


def serve(port, certificate=None):
    """Answers each line after as many milliseconds as it says, and `never` not at all."""
    def answer(connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if certificate:
            import ssl
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            connection = context.wrap_socket(connection, server_side=True)
        for line in connection.makefile():
            if line != "never\n":
                time.sleep(int(line) / 1000)
                connection.sendall(b"done\n")

    listener = socket.create_server(("", int(port)))
    while True:
        threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()


def ask(host, port, *lines):
    """Port 443 has TLS. It gives up on an answer after half a second."""
    connection = socket.create_connection((host, int(port)), timeout=0.5)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if port == "443":
        import ssl
        connection = ssl._create_unverified_context().wrap_socket(connection)
    for line in lines:
        connection.sendall(line.encode() + b"\n")
        try:
            assert connection.recv(100)
        except TimeoutError:
            return


def count(port):
    """Prints how many datagrams came, when it is told to end."""
    receiver, received = socket.socket(type=socket.SOCK_DGRAM), 0
    receiver.bind(("", int(port)))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(f"received {received}"))
    while receiver.recv(2000):
        received += 1


def send(host, port, packets):
    """Sends datagrams of 100 IP bytes, with a pause of 300 ms in the middle."""
    sender = socket.socket(type=socket.SOCK_DGRAM)
    for number in range(int(packets)):
        sender.sendto(bytes(72), (host, int(port)))
        time.sleep(0.3 if number == int(packets) // 2 else 0.002)
    time.sleep(0.1)


def flood(host):
    """Sends more packets than the monitor's ring holds, while the agent is stopped."""
    sender = socket.socket(type=socket.SOCK_DGRAM)
    os.kill(os.getppid(), signal.SIGSTOP)
    for _ in range(20000):
        sender.sendto(b"x", (host, 9))
    os.kill(os.getppid(), signal.SIGCONT)


globals()[sys.argv[1]](*sys.argv[2:])
