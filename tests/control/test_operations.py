"""Every operation, what it needs, and who it is told is acting."""

import getpass
import inspect

import pytest

from doorward.api.client import OperatorApi
from doorward.control.auth import Needs
from doorward.control.operations import OPERATIONS
from doorward.control.operations.registry import operation
from doorward.errors import DoorwardError, PassphraseRequired
from tests.control.served import served
from tests.support.scene import send

PASSPHRASE = "correct horse 电池"
DENY = {"tool": "leave_group", "then": "deny"}
ALLOW = {"tool": "send_message", "then": "allow"}
CALL = {"source": "main", "tool": "get_group_list", "arguments": {}}

# Each with a request that is tried.
NEEDS_NOTHING = {
    "status": {},
    "watch": {},
    "attach": {},
    "touch": {},
    "unlock": {"passphrase": PASSPHRASE},
    "pending": {},
    "deny": {"id": "none"},
    "revoke_grant": {"id": "none"},
    "permissions": {},
    "operators": {},
    "remove_operator": {"name": "none"},
    "tool_access": {},
    "explain": {"client": "ai", "tool": "send_message", "arguments": send()},
    "replay": {"draft": "[policy]", "since": 0},
    "replay_rule": {"rule": ALLOW, "since": 0},
    "end_overlap": {"name": "ai"},
    "history": {"query": {}},
    "record_extent": {},
    "report": {"since": 0},
    "activity": {"seconds": 60},
    "metrics": {},
    "chat_names": {"chats": ["group:30001"]},
    "tool_uses": {"since": 0},
    "unused_access": {"name": "ai", "since": 0},
    "tighten": {"name": "ai", "scope": {"chats": ["group:30001"]}},
    "history_detail": {"id": 1},
    "export": {"query": {}, "form": "csv"},
    "verify": {},
    "plan_undo": {"ids": [1]},
    "logs": {},
    "follow_logs": {},
    "sign_out": {"name": "none"},
    "review": {"name": "none"},
    "workbench_tools": {},
    "bot_extras": {"name": "main"},
    "saved_requests": {},
    "delete_request": {"id": "none"},
    "revoke": {"name": "ai"},
    "lock_down": {},
    "stop": {},
}
NEEDS_PASSPHRASE = {
    "approve": {"id": "none"},
    "set_passphrase": {"passphrase": None},
    "add_client": {"name": "mine", "scope": {}},
    "rotate": {"name": "ai"},
    "add_bot": {"name": "other", "setup": {"listen": 1}, "check": False},
    "set_bot_token": {"name": "main", "token": "a new token"},
    "add_operator": {"name": "lin", "setup": {"bot": "main", "user_id": "20001"}, "check": False},
    "test_operator": {"name": "none"},
    "import_bots": {"path": "none"},
    "add_upstream": {"name": "shell", "setup": {"command": "true"}},
    "import_upstreams": {"path": "none"},
    "start_sign_in": {"name": "none"},
    "finish_sign_in": {"name": "none", "address": ""},
    "trust": {"name": "none", "launch_digest": "", "tools": {}},
    "run": CALL,
    "undo": {"id": 1},
    "begin_backup": {"path": "none"},
    "save_request": {**CALL, "name": "mine", "favourite": False},
}
# A request that loosens, and one that does not. Two need more set-up to loosen: `reload` is tried at the end of the
# test, and `connection`, which needs it only to show a token from the keyring, in test_tokens.py.
NEEDS_PASSPHRASE_TO_LOOSEN = {
    "reload": (None, {}),
    "connection": (None, {"name": "ai"}),
    "set_switch": ({"key": "allow_dangerous", "value": True}, {"key": "read_only", "value": True}),
    "set_scope": ({"name": "ai", "scope": {"confirm": "token"}}, {"name": "ai", "scope": {"tiers": ["read"]}}),
    "set_tool_access": (
        {"client": "ai", "tool": "leave_group", "allowed": True},
        {"client": "ai", "tool": "send_message", "allowed": False},
    ),
    "add_rule": ({"rule": ALLOW}, {"rule": {"tool": "get_group_list", "then": "deny"}}),
    "set_bot_extras": (
        {"name": "main", "extras": ["notices"], "image_folder": None},
        {"name": "main", "extras": [], "image_folder": None},
    ),
    "remove_rule": ({"rule": DENY}, {"rule": ALLOW}),
    "remove_source": (None, {"name": "second"}),  # none of today's removals loosens
}


def error_of(api, name, arguments):
    try:
        with api.respond(name, arguments, 60):
            return None
    except DoorwardError as error:
        return error.code


def test_the_lists_here_name_every_operation():
    listed = dict.fromkeys(NEEDS_NOTHING, Needs.NOTHING) | dict.fromkeys(NEEDS_PASSPHRASE, Needs.PASSPHRASE)
    listed |= dict.fromkeys(NEEDS_PASSPHRASE_TO_LOOSEN, Needs.PASSPHRASE_TO_LOOSEN)
    assert {name: each.needs for name, each in OPERATIONS.items()} == listed
    for name, each in OPERATIONS.items():
        assert list(inspect.signature(each.function).parameters)[:2] == ["daemon", "actor"]
        assert hasattr(OperatorApi, name)


def test_each_operation_asks_for_the_passphrase_as_it_declares(scene):
    ai = {"tools_blacklist": ["leave_group"]}
    scene.set(policy={"allow_dangerous": False}, ai=ai, rules=[DENY, ALLOW], two_bots=True)
    scene.api.set_passphrase(PASSPHRASE)
    config = scene.daemon.paths.config
    with OperatorApi(scene.daemon.paths) as api:
        before = config.read_text()
        for name, arguments in NEEDS_PASSPHRASE.items():
            assert error_of(api, name, arguments) == PassphraseRequired.code, name
        assert config.read_text() == before

        for name, (_, tightening) in NEEDS_PASSPHRASE_TO_LOOSEN.items():
            assert error_of(api, name, tightening) is None, name
        tightened = config.read_text()
        for name, (loosening, _) in NEEDS_PASSPHRASE_TO_LOOSEN.items():
            assert loosening is None or error_of(api, name, loosening) == PassphraseRequired.code, name
        assert config.read_text() == tightened
        config.write_text(before)
        assert error_of(api, "reload", {}) == PassphraseRequired.code
        config.write_text(tightened)

        for name, arguments in NEEDS_NOTHING.items():
            assert error_of(api, name, arguments) in (None, "not_found"), name
    assert scene.daemon.process.wait(30) == 0  # `stop` came last


def test_an_undeclared_function_is_not_served(tmp_path):
    with pytest.raises(TypeError, match="Say what the operation needs"):

        @operation
        async def forgetful(daemon, actor): ...

    with served(tmp_path) as api:
        for name in "forgetful", "client_named", "_save":
            assert error_of(api, name, {}) == "not_found"


@pytest.mark.parametrize(
    ("connection", "address"),
    [
        ("203.0.113.7 50022 192.0.2.1 22", "203.0.113.7"),
        ("fe80::1%eth0 50022 fe80::2%eth0 22", "fe80::1"),
        ("=cmd() 1 2 3", None),
        ("远程\n", None),
        ("", None),
    ],
)
def test_an_operation_is_told_who_is_acting(tmp_path, monkeypatch, connection, address):
    async def who(daemon, actor):
        return [actor.name, actor.unix_user, actor.ssh_address]

    monkeypatch.setenv("SSH_CONNECTION", connection)
    with served(tmp_path, who) as api:
        assert api._call("who") == ["operator", getpass.getuser(), address]
