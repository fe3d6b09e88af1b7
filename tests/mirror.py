"""A mirror on loopback. Under /good it serves its files; under other folders it misbehaves."""

import hashlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from fetching import Download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, name = self.path.split("/")
        content = self.server.files[name]
        if behaviour == "forbidden":
            self.send_error(403)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        bodies = {"good": content, "cut": content[: len(content) // 2], "wrong": content[::-1]}
        self.wfile.write(bodies[behaviour])

    def log_message(self, *arguments):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests = {}, []

    def url(self, behaviour):
        return f"http://127.0.0.1:{self.server_port}/{behaviour}"

    def offer(self, name, content, behaviours=("good",)):
        self.files[name] = content
        return Download(name, hashlib.sha256(content).hexdigest(), [*map(self.url, behaviours)])


@contextmanager
def serving():
    with Mirror() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
