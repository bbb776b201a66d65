"""`get_image`, with a server on loopback as the only media host that the daemon knows."""

import base64
import ssl
import sys
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from anyio.from_thread import start_blocking_portal

from doorward.simulator.world import segment
from doorward.sources.bots.pictures import LARGEST_FETCHED
from tests.sources.bots.rig import ONEBOT_11, Rig
from tests.sources.bots.scripted import make_certificate
from tests.support import OPEN, Daemon
from tests.support.daemon import NO_KEYRING

PNG = b"\x89PNG\r\n\x1a\n" + b"sample" * 20
BODIES = {"/a": PNG, "/b": b"GIF89a sample", "/page": b"<html>", "/huge": PNG + bytes(LARGEST_FETCHED)}
DAEMON_WITH_HOST = """
import runpy
from doorward.sources.bots.dialects.onebot11 import OneBot11Dialect
OneBot11Dialect.media_hosts = frozenset({{{host!r}}})
runpy.run_module("doorward.daemon", run_name="__main__")
"""


@contextmanager
def media_host(certificate, redirect_to="", bodies=BODIES):
    """Gives its host and port, and the paths that it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = bodies.get(self.path.partition("?")[0], b"")
            self.send_response(200 if body else 302)
            self.send_header("Location", redirect_to)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_picture_comes_only_from_a_media_host_and_within_the_cap(tmp_path):
    certificate = make_certificate(tmp_path)
    env = NO_KEYRING | {"SSL_CERT_FILE": str(certificate), "NO_PROXY": "*", "no_proxy": "*"}
    daemon = Daemon(tmp_path / "data", env=env, policy=OPEN)
    with (
        media_host(certificate) as (other_host, asked_of_other),
        media_host(certificate, f"https://{other_host}/a") as (host, asked),
    ):
        daemon.command = [sys.executable, "-c", DAEMON_WITH_HOST.format(host=host)]
        with daemon, start_blocking_portal() as portal, closing(Rig(daemon, portal)) as rig:
            for name in ONEBOT_11:
                rig.bot(name, name, extras=["images"])
            rig.apply()
            ai = rig.client()

            def post(name, *urls):
                return rig.bots[name].say(20002, [segment("image", file="a", url=url) for url in urls], group_id=30001)

            for name in ONEBOT_11:
                message_id = post(name, f"http://{host}/b", f"https://{host}/a?fileid=1&rkey=SAMPLERKEY0123456789")
                [image] = ai.on(name).result("get_image", message_id=message_id, index=1).content
                assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)
            assert asked[-1] == "/a?fileid=1&rkey=SAMPLERKEY0123456789"
            assert ai.on(name).result("get_image", message_id=message_id).content[0].mime_type == "image/gif"
            assert ai.on(name).ask("get_image", message_id=message_id, index=2)["error"] == "no_image"

            for url, cause in (
                (f"https://{other_host}/a", "own hosts"),
                (f"https://{host}@{other_host}/a", "own hosts"),
                (f"https://{host}/moved?rkey=SAMPLERKEY0123456789", "HTTP 302"),
                (f"https://{host}/page", "not a PNG"),
                (f"https://{host}/huge", "larger than"),
            ):
                assert cause in ai.on("napcat").ask("get_image", message_id=post("napcat", url))["message"]
            assert asked_of_other == []
            assert "SAMPLERKEY" not in str(rig.api.history({})) + (daemon.paths.root / "daemon.log").read_text()
