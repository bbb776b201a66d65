"""The details of an event on the record, as labelled text rather than JSON."""

from typing import Any

from doorward.api.messages import JsonObject
from doorward.words import _
from doorward_tui.text.wording import date_and_time, duration_text, listed


def event_details(details: JsonObject) -> list[tuple[str, str]]:
    """A label and a text for each detail that has a value. A key that is not known here is its own label."""
    labels = _labels()
    described = []
    for key, value in details.items():
        if value in (None, "", [], {}):
            continue
        if key == "read_only":  # worded as its switch is
            text = _plain(not value)
        elif key == "expires_at" and isinstance(value, int | float):
            text = date_and_time(value)
        elif key == "duration" and isinstance(value, int | float):
            text = duration_text(value)
        else:
            text = _plain(value, one_to_a_line=True)
        described.append((labels.get(key, key), text))
    return described


def _plain(value: Any, *, one_to_a_line: bool = False) -> str:
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(value, dict) and value.keys() == {"id", "name"}:
        return f"{value['id']} {value['name']}".strip()  # the id first, since anybody can choose a name
    if isinstance(value, dict):
        parts = [f"{key}: {_plain(each)}" for key, each in value.items() if each is not None]
    elif isinstance(value, list):
        parts = [_plain(each) for each in value]
    else:
        return str(value)
    return "\n".join(parts) if one_to_a_line else listed(parts)


def _labels() -> dict[str, str]:
    return {
        "allow_dangerous": _("Allow dangerous calls"), "call": _("Call"), "calls": _("Calls"), "causes": _("Causes"),
        "changes": _("Changes"), "clean_stop": _("Clean stop"), "client": _("Client"), "command": _("Started by"),
        "comment": _("Comment"), "count": _("Count"), "duration": _("For"), "enabled": _("Let clients connect"),
        "errors": _("Causes"), "expires_at": _("Expires"), "fingerprint": _("Token"), "fingerprints": _("Token"),
        "first_call": _("First call"), "folder": _("Folder"), "group": _("Group"), "invited_by": _("Invited by"),
        "notice_type": _("Kind"), "operator": _("Done by"), "read_only": _("Allow writes"), "replaces": _("Old token"),
        "request_type": _("Kind"), "source": _("Source"), "sub_type": _("Subtype"), "target": _("Target"),
        "text": _("Text"), "tool": _("Tool"), "tools": _("Tools"), "used": _("Uses"), "user": _("User"),
        "uses_left": _("Uses left"),
    }  # fmt: skip
