"""An HTTPS proxy in front of a dashboard, as an operator would run it, but on loopback."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import trustme

FORWARDED = b"\r\nX-Forwarded-Proto: https\r\nX-Forwarded-For: 127.0.0.1\r\n"


@contextmanager
def https_proxy(server):
    """Yields what a tab takes for its server. The certificate is made on the spot."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as browser,
                socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as dashboard,
            ):
                while True:
                    for source in select.select([browser, dashboard], [], [])[0]:
                        if not (data := source.recv(2**16)):
                            return
                        if source is browser and data.startswith((b"GET /", b"PUT /")):
                            data = data.replace(b"\r\n", FORWARDED, 1)
                        (dashboard if source is browser else browser).sendall(data)

    class Proxy(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 64

    with Proxy(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield SimpleNamespace(
                url=f"https://127.0.0.1:{proxy.server_address[1]}", log=server.log
            )
        finally:
            proxy.shutdown()
