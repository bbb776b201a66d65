"""What real servers do, and the settings of real hosts."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.sources.upstream.rough import ALLOW_WRITES, Rough, offered, serve, status, text, tool
from tests.support import Daemon, eventually
from tests.support.daemon import NO_KEYRING

pytestmark = pytest.mark.anyio

TIERS = {"look": "read", "change": "write"}


class ModernHandler(BaseHTTPRequestHandler):
    """A server of 2026-07-28. Its second page is behind an empty cursor, and `do` says what a call does."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.received.append(request)
        if self.path == "/guarded":
            self.send_response(401)
            self.send_header("www-authenticate", 'Bearer realm="notes"')
            self.end_headers()
            return
        result = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        result |= self.answer(request["method"], request["params"])
        body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if self.path == "/stream" else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {body}\n\n" if self.path == "/stream" else body).encode())

    def answer(self, method, params):
        if method == "server/discover":
            return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        if method == "tools/list":
            if "cursor" in params and self.path != "/one-page":
                return {"tools": [tool("change")]}
            return {"tools": [tool("look")], "nextCursor": ""}
        said = "😀 \\ud83d \ud83d"
        state = params.get("requestState", "")
        match params["arguments"].get("do"):
            case "rounds" if len(state) < 2:
                return {"resultType": "input_required", "requestState": state + "x"}
            case "roots" if "inputResponses" in params:
                said = json.dumps(params["inputResponses"]["where"])
            case "roots":
                return {"resultType": "input_required", "inputRequests": {"where": {"method": "roots/list"}}}
            case "roots for ever":
                return {"resultType": "input_required", "inputRequests": {"where": {"method": "roots/list"}}}
        return {"content": [{"type": "text", "text": said}]}

    def log_message(self, *_):
        pass


@pytest.fixture
def modern():
    with ThreadingHTTPServer(("127.0.0.1", 0), ModernHandler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def calls(modern):
    return [request["params"] for request in modern.received if request["method"] == "tools/call"]


@pytest.mark.parametrize("path", ["/json", "/stream"])
async def test_an_empty_cursor_is_followed_and_half_an_emoji_is_delivered(daemon, modern, path):
    serve(daemon, rules=ALLOW_WRITES, up={"url": modern.url + path, "tiers": TIERS})
    async with daemon.client() as client:
        assert text(await client.call_tool("up__change", {})) == "😀 \\ud83d \ufffd"


async def test_an_empty_cursor_that_means_the_end_costs_nothing(daemon, modern):
    serve(daemon, up={"url": modern.url + "/one-page", "tiers": TIERS})
    async with daemon.client() as client:
        assert list(await offered(client)) == ["up__look"]


async def test_rounds_that_need_nobody_are_carried_on_but_not_for_ever(daemon, modern, tmp_path):
    serve(daemon, rules=ALLOW_WRITES, up={"url": modern.url, "tiers": TIERS, "roots": [str(tmp_path)]})
    async with daemon.client() as client:
        assert not (await client.call_tool("up__change", {"do": "rounds"})).is_error
        assert [call.get("requestState") for call in calls(modern)] == [None, "x", "xx"]
        roots = json.loads(text(await client.call_tool("up__look", {"do": "roots"})))
        assert roots == {"roots": [{"uri": tmp_path.as_uri(), "name": tmp_path.name}]}
        assert "in 10 rounds" in text(await client.call_tool("up__change", {"do": "roots for ever"}))
        assert len(calls(modern)) == 3 + 2 + 11


async def test_other_roots_need_new_trust(daemon, rough, tmp_path):
    serve(daemon, up=rough.config())
    assert "roots" not in rough.received("initialize")[-1]["params"]["capabilities"]
    serve(daemon, [], up=rough.config(roots=[str(tmp_path)]))
    assert f"+root {tmp_path}" in daemon.api.review("up")["launch_difference"]
    assert "roots" in rough.received("initialize")[-1]["params"]["capabilities"]
    assert status(daemon)["tools"] == 0


async def test_a_server_that_wants_oauth_needs_sign_in(daemon, modern, notes):
    serve(daemon, [], up={"url": modern.url + "/guarded"})
    await eventually(lambda: status(daemon)["state"] == "needs_sign_in" and len(modern.received) > 3)
    assert notes("outage") == ["The upstream up needs sign-in. Run `doorward upstream login up`."]


async def test_slips_reach_the_card_and_the_server_as_meant(daemon, tmp_path):
    properties = {"count": {"type": "integer"}, "tags": {"type": "array"}, "note": {"type": "string"}}
    rough = Rough(tmp_path / "one", tool("change", inputSchema={"type": "object", "properties": properties}))
    deny = {"then": "deny", "tool": "up__change", "when": {"count": 7}}
    serve(daemon, up=rough.config(tiers={"change": "write"}), rules=[deny])
    async with daemon.client() as client:
        assert not (await client.call_tool("list_call_history", {"limit": "5", "tool": None})).is_error
        assert (await client.call_tool("up__change", {"count": "7"})).structured_content["error"] == "denied_by_rule"
        await client.call_tool("up__change", {"count": "42", "tags": '["a"]', "note": None})
        card = await daemon.card(tool="up__change")
        assert [field["label"] for field in card["fields"]] == ["count", "tags"]
        daemon.api.approve(card["id"])
        await eventually(lambda: rough.calls)
    assert rough.calls[0]["arguments"] == {"count": 42, "tags": ["a"]}


async def test_the_hosts_proxy_and_certificates_are_used_and_passed_on(tmp_path, rough):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate),
            *("-subj", "/CN=sample", "-addext", "subjectAltName=IP:127.0.0.1"),
        ],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), ModernHandler) as secure,
        ThreadingHTTPServer(("127.0.0.1", 0), ModernHandler) as proxy,
    ):
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        address = f"http://ann:sample-proxy-password@127.0.0.1:{proxy.server_port}"
        env = {"http_proxy": address, "HTTPS_PROXY": address, "NO_PROXY": "fd00::/8", "no_proxy": "fd00::/8"}
        env |= {"NODE_EXTRA_CA_CERTS": str(certificate), "SSL_CERT_FILE": str(tmp_path / "gone.pem")}
        with Daemon(tmp_path / "daemon", env=NO_KEYRING | env, clients={"ai": {}}) as daemon:
            for server in secure, proxy:
                server.received = []
                threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            near = {"url": f"https://127.0.0.1:{secure.server_port}/mcp", "tiers": TIERS}
            serve(daemon, up=rough.config(), near=near, far={"url": "http://wiki.invalid/mcp", "tiers": TIERS})
            async with daemon.client() as client:
                for name in "near", "far":
                    assert not (await client.call_tool(f"{name}__look", {})).is_error
                shown = text(await client.call_tool("up__look", {"do": "environment"}))
        secure.shutdown()
        proxy.shutdown()
    assert len(calls(secure)) == len(calls(proxy)) == 1
    assert env.keys() <= json.loads(shown).keys() and "sample-proxy-password" not in shown
