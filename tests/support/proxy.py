"""A proxy on loopback that passes requests to the test's own Label Studio, and spoils chosen ones."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


def page(status, **headers):
    """What a proxy says of its own accord."""
    return httpx.Response(status, html=f"<h1>{status}</h1>", headers=headers)


def busy(status, retry_after):
    return page(status, **{"Retry-After": str(retry_after)})


@contextmanager
def fault_proxy(target, fault=lambda method, path: None, *, largest=None, sizes=None):
    """`fault(method, path)` gives None, or (whether the server still gets it, the status to answer).

    In place of a status, a response is sent, or a function is called and the connection then dropped.
    A body of more than `largest` bytes gets 413. The list `sizes` is given the size of each import.
    """

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if sizes is not None and self.path.endswith("/import"):
                sizes.append(len(body))
            forward, answer = fault(self.command, self.path) or (True, None)
            if largest is not None and len(body) > largest:
                forward, answer = False, page(413)
            if forward:
                headers = {
                    name: self.headers[name]
                    for name in ("Authorization", "Content-Type")
                    if name in self.headers
                }
                real = client.request(self.command, self.path, content=body, headers=headers)
                answer = answer or real
            if callable(answer):
                answer()
                return
            if isinstance(answer, int):
                answer = httpx.Response(answer, headers={"Content-Type": "application/json"})
            self.send_response(answer.status_code)
            for name in ("Content-Type", "Location", "Retry-After"):
                if name in answer.headers:
                    self.send_header(name, answer.headers[name])
            self.send_header("Content-Length", str(len(answer.content)))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = relay

        def log_message(self, *arguments):
            pass

    with (
        httpx.Client(base_url=target, timeout=120, trust_env=False) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
