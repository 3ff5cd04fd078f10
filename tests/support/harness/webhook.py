"""A real HTTP server on loopback that keeps what is posted to it."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.waiting import wait_until

SECRET_PATH = "/services/T0/B0/Zk3vQ9xWb7"


class Webhook:
    """It answers with the codes of `answers` in turn, and then with 200. None is no answer."""

    def __init__(self, tls=None):
        self.bodies = []
        self.answers = []
        self._closing = threading.Event()
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                code = webhook.answers.pop(0) if webhook.answers else 200
                webhook.bodies.append(body)
                if code is None:
                    webhook._closing.wait()
                    return
                self.send_response(code if self.path == SECRET_PATH else 404)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://localhost:{self._server.server_port}{SECRET_PATH}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def events(self):
        return [body["event"] for body in self.bodies]

    def wait_for(self, count):
        wait_until(lambda: len(self.bodies) >= count, lambda: f"{count} in {self.bodies}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
