"""A proxy on loopback that passes requests to the test's own Label Studio, and spoils chosen ones."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def fault_proxy(target, fault):
    """`fault(method, path)` gives None, or (whether the server still gets it, the status to answer).

    In place of a status, a function is called and the connection then dropped.
    """

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            forward, status = fault(self.command, self.path) or (True, None)
            content = b""
            if forward:
                headers = {
                    name: self.headers[name]
                    for name in ("Authorization", "Content-Type")
                    if name in self.headers
                }
                answer = client.request(self.command, self.path, content=body, headers=headers)
                status, content = (status, b"") if status else (answer.status_code, answer.content)
            if callable(status):
                status()
                return
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = relay

        def log_message(self, *arguments):
            pass

    with (
        httpx.Client(base_url=target, timeout=120, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
