import pytest

from doorward.api.client import OperatorApi
from doorward.errors import DoorwardError, PassphraseRequired
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio
PASSPHRASE = "correct horse 电池"


@pytest.fixture
def stranger(scene):
    """A program with the daemon's Unix user, but without the passphrase."""
    scene.set(policy={"allow_dangerous": False}, ai={"tools_blacklist": ["leave_group"]})
    scene.api.set_passphrase(PASSPHRASE)
    with OperatorApi(scene.daemon.paths) as api:
        yield api
    scene.api.set_passphrase(None)


async def test_approving_and_loosening_need_it_and_tightening_does_not(scene, stranger):
    async with scene.client() as client:
        await body(client, "send_message", send())
    (card,) = stranger.pending()
    config = scene.daemon.paths.config.read_text()
    for attempt in (
        lambda: stranger.approve(card["id"]),
        lambda: stranger.set_switch("allow_dangerous", True),
        lambda: stranger.set_switch("allow_dangerous", True, 60),
        lambda: stranger.set_tool_access("ai", "leave_group", True),
        lambda: stranger.set_scope("ai", {"confirm": "token"}),
        lambda: stranger.add_rule({"tool": "send_message", "then": "allow"}),
        lambda: stranger.add_client("mine"),
        lambda: stranger.rotate("ai"),
        lambda: stranger.run("main", "get_group_list", {}),
        lambda: stranger.add_upstream("shell", {"command": "true"}),
        lambda: stranger.add_bot("other", {"url": scene.second_bot.ws_url}),
        lambda: stranger.set_passphrase(None),
    ):
        with pytest.raises(PassphraseRequired):
            attempt()
    assert scene.daemon.paths.config.read_text() == config
    stranger.deny(card["id"])
    stranger.revoke("ai")
    assert not stranger.lock_down()["enabled"]
    scene.daemon.paths.config.write_text(config)
    with pytest.raises(PassphraseRequired):
        stranger.reload()
    stranger.unlock(PASSPHRASE)
    assert stranger.reload()["enabled"]


async def test_attempts_are_limited_and_recorded(scene, stranger):
    for _ in range(5):
        with pytest.raises(DoorwardError, match="not the passphrase"):
            stranger.unlock("a wrong guess")
    with pytest.raises(DoorwardError, match="Try again in"):
        stranger.unlock(PASSPHRASE)
    assert "5 in a row" in stranger.history({"kinds": ["auth"], "limit": 1})[0]["summary"]
    assert "horse" not in scene.daemon.paths.passphrase.read_text()
