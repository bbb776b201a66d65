"""Kinds of value on the command line, and how a shell completes them."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import click

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError, InvalidInput
from doorward.times import parse_duration, parse_moment
from doorward.words import _, translate
from doorward_tui.cli.options import SharedOptions
from doorward_tui.cli.saved_config import saved_table
from doorward_tui.text.sanitiser import one_line

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


class ParsedValue(click.ParamType):  # type: ignore[type-arg]  # generic only in later versions of click
    """What `parse` refuses is wrong usage."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except InvalidInput as error:
            self.fail(one_line(translate(error.message)), param, ctx)


def _json_object(text: str) -> JsonObject:
    try:
        value = json.loads(sys.stdin.buffer.read() if text == "-" else text)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # Python reads more than can be sent
    except (ValueError, RecursionError) as error:
        message = _("it is not JSON: {cause}. In a shell, put it in single quotes.").format(cause=error)
        raise InvalidInput(message) from None
    if not isinstance(value, dict):
        raise InvalidInput(_("it should be a JSON object, like {example}.").format(example='{"group_id": 30001}'))
    return cast(JsonObject, value)


DURATION = ParsedValue("duration", parse_duration)
PAST_MOMENT = ParsedValue("time", parse_moment)
JSON_OBJECT = ParsedValue("json", _json_object)


def completing(find: Callable[[SharedOptions], list[str]]) -> Completer:
    """Offers the names that `find` gives, except any that would put control characters on the shell's line."""

    def complete(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        with suppress(DoorwardError):
            found = find(context.find_root().ensure_object(SharedOptions))
            return [name for name in found if name.startswith(typed) and name == one_line(name)]
        return []

    return complete


def configured(*tables: str) -> Completer:
    """Completes the names of clients, bots or upstreams."""
    return completing(lambda given: [name for table in tables for name in saved_table(given.paths, table)])
