"""Servers and clients that go wrong in known ways. The first argument picks one."""

import http.client
import http.server
import socket
import sys
import time


class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.path == "/fan-out":
            for _ in range(30):
                store = http.client.HTTPConnection("store", 80)
                store.request("GET", "/")
                store.getresponse().read()
            time.sleep(0.4)
        self.send_response(503 if self.path == "/busy" else 200)
        if self.path == "/cut":
            self.send_header("Policy", "x" * 9000)
            self.close_connection = True
        self.send_header("Content-Length", "9" if self.path == "/cut" else "4")
        self.end_headers()
        time.sleep(0.4 if self.path == "/dawdle" else 0)
        self.wfile.write(b"done")


def ask():
    """One request at a time, on one connection, which it never opens again."""
    client = http.client.HTTPConnection("api", 80)
    try:
        while True:
            client.request("GET", "/")
            client.getresponse().read()
            time.sleep(0.02)
    except (OSError, http.client.IncompleteRead):
        time.sleep(60)


def flood():
    with socket.create_connection(("api", 80)) as connection:
        while True:
            connection.send(b"x")
            time.sleep(0.02)


def count():
    """It never flushes, and it slows down after a while."""
    start = time.monotonic()
    while True:
        print("took", "1.5s" if time.monotonic() - start > 1.2 else "2ms")
        time.sleep(0.02)


def serve():
    http.server.ThreadingHTTPServer(("", 80), Web).serve_forever()


{"serve": serve, "ask": ask, "flood": flood, "count": count}[sys.argv[1]]()
