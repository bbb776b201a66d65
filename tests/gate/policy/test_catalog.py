"""Listings are shared between clients and kept across changes, and still follow every scope and rule."""

from doorward.config.file import Edit
from doorward.gate.caller import Caller
from tests.support.bare_gate import bare_gate

A, B, C = (Caller(name, "http") for name in "abc")


def test_a_listing_is_made_again_only_for_a_change_that_can_show_in_it(tmp_path):
    rules = [{"client": "c", "tool": "look", "then": "ask"}]
    config = {"server": {"enabled": True}, "clients": {"a": {}, "b": {}, "c": {}}, "rules": rules}
    with bare_gate(tmp_path, config) as (gate, settings, _):
        listing = gate.list_tools(A)
        assert gate.list_tools(B) is listing
        assert "confirm_token" not in listing[0]["inputSchema"]["properties"]
        assert "confirm_token" in gate.list_tools(C)[0]["inputSchema"]["properties"]
        settings.set_switches({"read_only": False}, lambda: None)
        settings.edit([Edit(("clients", "b", "tiers"), ["read"])], lambda: None)
        assert gate.list_tools(A) is listing
        assert [tool["name"] for tool in gate.list_tools(B)] == ["look", "call_batch"]
        settings.edit([Edit(("policy", "tools_blacklist"), "look", "add")], lambda: None)
        assert [tool["name"] for tool in gate.list_tools(B)] == ["call_batch"]
