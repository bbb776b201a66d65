import httpx
import pytest

from doorward.api.client import OperatorApi
from doorward.errors import DoorwardError, PassphraseRequired
from tests.support import Daemon, eventually, wait_until
from tests.support.keyrings import secret_service
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


def gets_in(url, token):
    return (
        httpx.post(url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, verify=False).status_code != 401
    )


def files_hold(daemon, text):
    return [path.name for path in daemon.paths.root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


async def test_rotation_ends_the_old_token_with_its_challenges_and_grants_and_keeps_the_port(scene):
    url, old = scene.daemon.url, scene.daemon.token("ai")
    async with scene.client() as client:
        for scene_id in 30001, 30002:
            await body(client, "send_message", send(scene_id))
    scene.api.approve(scene.api.pending()[0]["id"], grant={})
    new = scene.api.rotate("ai")
    assert (new["url"], gets_in(url, old), gets_in(url, new["token"])) == (url, False, True)
    assert scene.api.pending() == scene.api.permissions()["grants"] == []
    assert files_hold(scene.daemon, old) == files_hold(scene.daemon, new["token"]) == []


async def test_during_an_overlap_both_tokens_work_and_the_old_ones_use_is_shown(scene):
    url, old = scene.daemon.url, scene.daemon.token("ai")
    new = scene.api.rotate("ai", overlap_seconds=600)["token"]
    assert gets_in(url, old)
    newest, oldest = scene.api.permissions()["clients"][0]["tokens"]
    assert (newest["last_used_at"], newest["ends_at"]) == (None, None) and oldest["last_used_at"] < oldest["ends_at"]
    scene.api.end_overlap("ai")
    assert not gets_in(url, old)
    scene.api.rotate("ai", overlap_seconds=0.05)
    await eventually(lambda: not gets_in(url, new))


async def test_a_revoked_client_comes_back_only_with_a_new_token_and_its_old_limits(scene):
    url, old = scene.daemon.url, scene.api.add_client("job", {"tiers": ["read"]})["token"]
    with pytest.raises(DoorwardError, match="already"):
        scene.api.add_client("job")
    scene.api.revoke("job")
    with pytest.raises(DoorwardError, match="is revoked"):
        scene.api.rotate("job")
    new = scene.api.add_client("job")["token"]
    assert (gets_in(url, old), gets_in(url, new)) == (False, True)
    scope = scene.api.permissions()["clients"][-1]["scope"]
    assert (scope["sources"], scope["tiers"]) == (["main"], ["read"])


async def test_an_expired_client_is_shut_out_and_the_failure_is_on_record(scene):
    token = scene.api.add_client("job", {"expires": "1h"})["token"]
    assert gets_in(scene.daemon.url, token)
    scene.api.set_scope("job", {"expires": "2020-01-01"})
    assert not gets_in(scene.daemon.url, token)
    assert "Authentication failed" in scene.api.history({"kinds": ["auth"]})[0]["summary"]


async def test_a_whitelist_is_never_emptied(scene):
    scene.set(ai={"tools_whitelist": ["get_status"]})
    with pytest.raises(DoorwardError, match="empty whitelist"):
        scene.api.set_scope("ai", {"tools_whitelist": []})
    scene.api.set_tool_access("ai", "get_status", False)
    async with scene.client() as client:
        assert (await client.list_tools()).tools == []
    scene.api.set_tool_access("ai", "get_group_list", True)
    assert [each["tool"] for each in scene.api.tool_access("ai") if each["allowed"]] == ["get_group_list"]


def test_with_a_real_keyring_a_token_is_shown_again_and_a_failed_write_keeps_the_old_one(tmp_path):
    with secret_service(tmp_path) as (env, session), Daemon(tmp_path / "data", env=env) as daemon:
        api = daemon.api
        assert api.status()["secrets"] == "keyring"
        url, first = api.set_switch("enabled", True)["url"], api.add_client("ai")["token"]
        second = api.rotate("ai")
        assert (second["url"], second["in_keyring"], gets_in(url, first)) == (url, True, False)
        assert api.connection("ai")["token"] == second["token"]
        api.set_passphrase("correct horse")
        with OperatorApi(api.paths) as stranger, pytest.raises(PassphraseRequired):
            stranger.connection("ai")
        assert files_hold(daemon, second["token"]) == []

        session.stdin.close()
        wait_until(lambda: session.poll() is not None)
        with pytest.raises(DoorwardError, match="--no-keyring"):
            api.rotate("ai")
        assert gets_in(url, second["token"])
        third = api.rotate("ai", keyring=False)["token"]
        assert (gets_in(url, second["token"]), gets_in(url, third)) == (False, True)
        api.revoke("ai")
        assert not gets_in(url, third)
