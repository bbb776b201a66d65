import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.support import eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/private-topic"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def test_unseen_challenges_reach_the_webhook_and_the_bot_without_the_clients_text(scene, webhook):
    scene.set(alerts={"webhook": webhook.url, "bot": "main", "user_id": 20001, "unseen_seconds": 0, "batch_seconds": 0})
    async with scene.client() as client:
        token = (await body(client, "send_message", send(message="for your eyes only")))["confirmToken"]
    (post,) = await eventually(lambda: webhook.posts)
    (message,) = await eventually(lambda: scene.bot.calls("send_private_msg"))
    assert post == "Doorward:\nai waits for approval of send_message on main (write)"
    assert (message["user_id"], message["message"][0]["data"]["text"]) == (20001, post)
    await eventually(lambda: len(scene.api.history({"kinds": ["alert"]})) == 2)
    assert token not in post and "private-topic" not in str(scene.api.history({}))


async def test_an_alert_that_fails_is_sent_again_with_what_came_since(scene, webhook):
    scene.set(alerts={"webhook": webhook.url, "batch_seconds": 0})
    webhook.statuses = [500]
    for _ in range(5):
        httpx.post(scene.daemon.url, headers={"Authorization": "Bearer guess"}, trust_env=False, verify=False)
    await eventually(lambda: len(webhook.posts) >= 2)
    assert "Authentication failed" in webhook.posts[1] and "guess" not in webhook.posts[1]
    assert any("HTTP 500" in row["summary"] for row in scene.api.history({"kinds": ["alert"]}))


async def test_an_alert_that_the_platform_refuses_does_not_silence_the_later_ones(scene, monkeypatch):
    monkeypatch.setattr(scene.bot.world, "refused_words", ["send_message"])
    scene.set(alerts={"bot": "main", "user_id": 20003, "unseen_seconds": 0, "batch_seconds": 0})
    async with scene.client() as client:
        await body(client, "send_message", send())
        await eventually(lambda: any(each["user_id"] == 20003 for each in scene.bot.calls("send_private_msg")))
        await body(client, "set_group_name", group_id=30001, group_name="new")
    await eventually(lambda: any("set_group_name" in each.text for each in scene.bot.world.history(user_id=20003)))
    await eventually(lambda: any("could not be sent" in each.text for each in scene.bot.world.history(user_id=20003)))
