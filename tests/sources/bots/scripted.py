"""A bot with scripted replies, for quirks that the simulator does not imitate, and a TLS front for any bot."""

import json
import select
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

LOGIN = {"user_id": 10001, "nickname": "Sample Bot"}


@contextmanager
def scripted_bot(app_name, **actions):
    """Gives a `[bots.NAME]` table. Each action is a function from its parameters to the fields of its reply."""
    actions["get_login_info"] = lambda _: {"data": LOGIN}
    actions["get_version_info"] = lambda _: {"data": {"app_name": app_name}}

    def converse(link):
        with suppress(ConnectionClosed):
            for call in map(json.loads, link):
                fields = actions.get(call["action"], lambda _: {})(call["params"])
                link.send(json.dumps({"status": "ok", "retcode": 0, "echo": call["echo"], **fields}))

    with serve(converse, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"url": f"ws://127.0.0.1:{server.socket.getsockname()[1]}"}


def make_certificate(folder):
    """One file with a key and its self-signed certificate, good for 127.0.0.1 only."""
    path = folder / "bot.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=sample -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", folder / "key", "-out", path], check=True, capture_output=True)
    path.write_text(path.read_text() + (folder / "key").read_text())
    return path


@contextmanager
def tls_front(url, certificate):
    """Gives the `wss` or `https` address of a `ws` or `http` one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    class Relay(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as near,
                socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as far,
            ):
                while chunk := (side := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                    (far if side is near else near).sendall(chunk)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{url.partition(':')[0]}s://127.0.0.1:{server.server_address[1]}"
        server.shutdown()
