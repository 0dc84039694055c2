"""A score board on one connection to PostgreSQL, which each request holds for 10 ms."""
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Database:
    """As much of PostgreSQL's protocol as this needs, so that there is nothing to install."""

    def __init__(self) -> None:
        self.stream = socket.create_connection(("db", 5432)).makefile("rwb")
        self.lock = threading.Lock()
        self.exchange(b"", struct.pack("!I", 3 << 16) + b"user\0postgres\0", until=b"R")
        self.exchange(b"p", Path("/run/secrets/password").read_bytes())

    def exchange(self, kind: bytes, message: bytes, until: bytes = b"Z") -> list[bytes]:
        """Returns the value of each row, which must have one column."""
        rows = []
        with self.lock:
            self.stream.write(kind + struct.pack("!I", len(message) + 5) + message + b"\0")
            self.stream.flush()
            while kind != until:
                kind, length = struct.unpack("!cI", self.stream.read(5))
                body = self.stream.read(length - 4)
                if kind == b"E":
                    raise RuntimeError(body)
                if kind == b"D":
                    rows.append(body[6:])
        return rows

    def query(self, sql: str) -> list[bytes]:
        return self.exchange(b"Q", sql.encode())


class Scores(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    database = Database()

    def do_GET(self) -> None:
        points = self.database.query("select points from scores, pg_sleep(0.01)")
        body = b" ".join(points)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


ThreadingHTTPServer.request_queue_size = 256
ThreadingHTTPServer(("", 8080), Scores).serve_forever()
