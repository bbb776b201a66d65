from typing import get_args, get_type_hints

import pytest

from doorward.api import messages
from doorward_tui.text import terms
from doorward_tui.text.wording import scope_text

NARROW = {
    "sources": ["main", "files"],
    "tiers": ["read", "write"],
    "tools_whitelist": ["get_group_list", "send_message"],
    "tools_blacklist": ["leave_group"],
    "chats": ["group:30001"],
    "confirm": "token",
    "push_events": True,
    "expires": "2027-01-31T14:30:00",
}


def test_a_scope_is_named_whole_or_counted():
    assert scope_text(NARROW, whole=True) == (
        "sources main, files; tiers read, write; only get_group_list, send_message; never leave_group;"
        " chats group:30001; asks its own user; gets pushed events; until 2027-01-31 14:30"
    )
    assert scope_text(NARROW) == (
        "sources main, files · tiers read, write · only 2 tools · 1 tool closed · 1 chat · asks its own user"
    )


def test_an_empty_list_is_not_worded_as_no_limit():
    assert scope_text({}, whole=True) == "all sources"
    assert scope_text({"sources": [], "tiers": [], "chats": []}, whole=True) == "no sources yet; tiers none; chats none"


@pytest.mark.parametrize(
    "choices",
    [
        messages.Tier,
        messages.Outcome,
        messages.Kind,
        get_type_hints(messages.SourceStatus)["kind"],
        get_type_hints(messages.SourceStatus)["state"],
        get_type_hints(messages.ClientInfo)["state"],
        get_type_hints(messages.ToolReview)["state"],
    ],
)
def test_every_fixed_word_of_the_api_can_be_translated(choices):
    assert get_args(choices)
    assert set(get_args(choices)) <= terms.TERMS.keys()
