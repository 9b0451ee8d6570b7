"""Queues orders in Redis."""

import json
import os
import re
import signal
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def redis(command):
    """Runs a command whose answer is a number."""
    with socket.create_connection((os.environ["REDIS_HOST"], 6379), timeout=60) as conn:
        conn.sendall(command.encode() + b"\r\n")
        answer = conn.makefile().readline()
    if not answer.startswith(":"):
        raise OSError(f"Redis answered {answer!r}")
    return int(answer[1:])


class Handler(BaseHTTPRequestHandler):
    def route(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        match self.command, self.path:
            case ("GET", "/healthz") | ("POST", "/heartbeat"):
                return 200, {}
            case "GET", "/status":
                return 200, {"queued": redis("LLEN orders"), "client": self.headers["X-Real-IP"]}
            case "POST", "/orders":
                order = re.fullmatch(r"item=([\w-]+)", body, re.ASCII)
                if not order:
                    return 400, {"error": "send one word, as in item=tea"}
                return 202, {"queued": redis("RPUSH orders " + order[1])}
        return 404, {"error": "not found"}

    def do_GET(self):
        try:
            status, answer = self.route()
        except OSError as error:
            status, answer = 503, {"error": str(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
Server(("", 8080), Handler).serve_forever()
