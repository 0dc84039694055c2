"""Reliable, ordered transports between two programs, behind one interface."""
# mypy: disable-error-code="import"
import datetime
import select
import socket
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

import enet
from aioquic.buffer import Buffer
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.events import StreamDataReceived
from aioquic.quic.packet import pull_quic_header
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from kcp.extension import KCP

PORT = 7000
# How often the timers of ENet and KCP are looked at, as in KCP's benchmark.
POLL = 0.001


class Transport(Protocol):
    def send(self, data: bytes) -> None:
        """Sends it as soon as the transport allows."""

    def receive(self, timeout: float) -> bytes:
        """Returns what has arrived, which may be nothing, within so many seconds."""


def is_readable(sock: socket.socket | int, timeout: float) -> bool:
    return bool(select.select([sock], [], [], max(timeout, 0))[0])


class Tcp:
    def __init__(self, server: str | None, nagle: bool) -> None:
        self.is_listening = not server
        self.sock = (
            socket.create_connection((server, PORT)) if server else socket.create_server(("", PORT))
        )
        # An accepted socket inherits it.
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, not nagle)

    def send(self, data: bytes) -> None:
        self.sock.sendall(data)

    def receive(self, timeout: float) -> bytes:
        if self.is_listening:
            self.sock, self.is_listening = self.sock.accept()[0], False
        return self.sock.recv(65535) if is_readable(self.sock, timeout) else b""


class Enet:
    def __init__(self, server: str | None) -> None:
        self.host = enet.Host(None if server else enet.Address(None, PORT), 1, 1, 0, 0)
        if server:
            self.host.connect(enet.Address(server.encode(), PORT), 1)
            self.host.service(10_000)

    def send(self, data: bytes) -> None:
        self.host.broadcast(0, enet.Packet(data, enet.PACKET_FLAG_RELIABLE))
        self.host.flush()

    def receive(self, timeout: float) -> bytes:
        is_readable(self.host.socket.fileno(), min(timeout, POLL))
        data = b""
        while (event := self.host.service(0)).type != enet.EVENT_TYPE_NONE:
            if event.type == enet.EVENT_TYPE_RECEIVE:
                data += event.packet.data
        return data


class Udp:
    """A socket for one peer. A server's peer is whoever wrote last."""

    def __init__(self, server: str | None) -> None:
        self.sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.sock.bind(("", PORT))
        self.peer = (socket.gethostbyname(server) if server else "", PORT)

    def read(self, timeout: float) -> bytes:
        if not is_readable(self.sock, timeout):
            return b""
        data, self.peer = self.sock.recvfrom(65535)
        return data


class Kcp(Udp):
    def __init__(self, server: str | None, **mode: int) -> None:
        super().__init__(server)
        self.kcp = KCP(1, update_interval=10, send_window_size=128, receive_window_size=128, **mode)
        self.kcp.include_outbound_handler(lambda _, data: self.sock.sendto(data, self.peer))

    def send(self, data: bytes) -> None:
        self.kcp.enqueue(data)

    def receive(self, timeout: float) -> bytes:
        self.kcp.update(int(1e3 * time.monotonic()) % 2**31)
        if datagram := self.read(min(timeout, POLL)):
            self.kcp.receive(datagram)
        return b"".join(self.kcp.get_all_received())


class Quic(Udp):
    def __init__(self, server: str | None) -> None:
        super().__init__(server)
        self.settings = QuicConfiguration(is_client=bool(server), verify_mode=ssl.CERT_NONE)
        self.quic = None
        if server:
            self.quic = QuicConnection(configuration=self.settings)
            self.quic.connect(self.peer, time.monotonic())
        else:
            key, name, now = Ed25519PrivateKey.generate(), x509.Name([]), datetime.datetime.now()
            unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now)
            self.settings.certificate, self.settings.private_key = unsigned.sign(key, None), key

    def flush(self, quic: QuicConnection) -> None:
        for datagram, _ in quic.datagrams_to_send(time.monotonic()):
            self.sock.sendto(datagram, self.peer)

    def send(self, data: bytes) -> None:
        assert self.quic
        self.quic.send_stream_data(0, data)
        self.flush(self.quic)

    def receive(self, timeout: float) -> bytes:
        timer = self.quic and self.quic.get_timer() or float("inf")
        datagram = self.read(min(timeout, timer - time.monotonic()))
        if datagram and not self.quic:
            first = pull_quic_header(Buffer(data=datagram)).destination_cid
            self.quic = QuicConnection(
                configuration=self.settings, original_destination_connection_id=first
            )
        if not self.quic:
            return b""
        if datagram:
            self.quic.receive_datagram(datagram, self.peer, time.monotonic())
        if timer <= time.monotonic():
            self.quic.handle_timer(time.monotonic())
        self.flush(self.quic)
        data = b""
        while event := self.quic.next_event():
            if isinstance(event, StreamDataReceived):
                data += event.data
        return data


# Each is made with its server's name, or with none to be the server.
TRANSPORTS: dict[str, Callable[[str | None], Transport]] = {
    "enet": Enet,
    "kcp-default": partial(Kcp, no_delay=False, resend_count=0, no_congestion_control=False),
    "kcp-normal": partial(Kcp, no_delay=False, resend_count=0, no_congestion_control=True),
    "kcp-fast": partial(Kcp, no_delay=True, resend_count=2, no_congestion_control=True),
    "tcp": partial(Tcp, nagle=False),
    "tcp-nagle": partial(Tcp, nagle=True),
    "quic": Quic,
}
