"""The one line that names an upstream call on its card and in the record."""

import shlex

from doorward.api.messages import JsonObject
from doorward.redaction import SECRETS_ONLY, Redactor
from doorward.sources.upstream.calls.targets import CallTargets
from doorward.words import phrase

_COMMAND_KEYS = ("command", "cmd", "script", "code", "sql", "statement", "query")
_TEXT_KEYS = ("title", "message", "text", "body", "content", "prompt", "pattern")
_LONGEST_DETAIL = 200
_MOST_WORDS = 200


def call_summary(tool: str, upstream: str, arguments: JsonObject, targets: CallTargets, redactor: Redactor) -> str:
    """It names the call's command or statement, or else its paths, or else its text."""
    command = _command(arguments)
    detail = command or ", ".join(targets.paths[:_MOST_WORDS]) or targets.name or _first_text(arguments, _TEXT_KEYS)
    if not detail:
        return phrase("{tool} on {upstream}", tool=tool, upstream=upstream)
    if command or not targets.paths or len(detail) > _LONGEST_DETAIL or not detail.isprintable():
        # Masked first: once it is cut, or on one line behind other words, a secret may not be recognised.
        if len(detail) > _LONGEST_DETAIL:
            detail = _one_line(redactor.excerpt(detail, SECRETS_ONLY).value)
        else:
            detail = _one_line(redactor.text(detail, SECRETS_ONLY))
    return phrase("{tool} on {upstream}: {target}", tool=tool, upstream=upstream, target=detail)


def _command(arguments: JsonObject) -> str:
    if arguments.keys().isdisjoint(_COMMAND_KEYS):
        return ""
    command = _first_text(arguments, _COMMAND_KEYS)
    words = arguments.get("args") if command else arguments.get("command")
    if isinstance(words, list) and all(isinstance(word, str) for word in words[:_MOST_WORDS]):
        return f"{command} {shlex.join(words[:_MOST_WORDS])}".strip()
    return command


def _first_text(arguments: JsonObject, keys: tuple[str, ...]) -> str:
    for key in keys:
        value = arguments.get(key)
        if value and isinstance(value, str):
            return value
    return ""


def _one_line(text: str) -> str:
    if "\n" in text:
        text = " ↵ ".join([line for line in text.split("\n") if line.strip()])
    line = " ".join(text.split())
    shown = line[:_LONGEST_DETAIL]
    if not shown.isprintable():
        shown = "".join(character if character.isprintable() else "\ufffd" for character in shown)
    return shown if len(line) <= _LONGEST_DETAIL else f"{shown}…"
