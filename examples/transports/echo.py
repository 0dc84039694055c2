"""Echoes numbered messages: `echo.py TRANSPORT` serves, and `echo.py TRANSPORT HOST` asks."""
import itertools
import struct
import sys
import time

import paddlebench

from transports import TRANSPORTS, Transport

MESSAGE = struct.Struct("<q")
PERIOD = 0.02


def serve(transport: Transport) -> None:
    print("listening", flush=True)
    while True:
        if data := transport.receive(1):
            transport.send(data)


def ask(transport: Transport) -> None:
    # One echo ends any handshake before the loss starts.
    transport.send(bytes(MESSAGE.size))
    while not transport.receive(1):
        pass
    paddlebench.ready()
    unread = b""
    for number, due in enumerate(itertools.count(time.monotonic(), PERIOD)):
        while (left := due - time.monotonic()) > 0:
            unread += transport.receive(left)
            while len(unread) >= MESSAGE.size:
                paddlebench.confirm(0, *MESSAGE.unpack_from(unread))
                unread = unread[MESSAGE.size:]
        paddlebench.send(0, number, late=-left)
        transport.send(MESSAGE.pack(number))


if __name__ == "__main__":
    server = sys.argv[2] if len(sys.argv) > 2 else None
    (ask if server else serve)(TRANSPORTS[sys.argv[1]](server))
