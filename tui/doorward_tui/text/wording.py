"""How lists, times, outcomes, states and scopes are worded and toned. A tone never stands without a word or sign."""

import json
import math
import time
from collections.abc import Iterable, Mapping
from datetime import datetime

from doorward.api.messages import TIERS, Absence, ClientScope, SourceStatus, Status
from doorward.errors import suggestion
from doorward.times import describe_duration
from doorward.words import _, ngettext, spaced, translate
from doorward_tui.text.spans import Span
from doorward_tui.text.terms import term

_NEAR_SECONDS = 180 * 86400
TIER_TONES = {"read": "muted", "write": "accent", "dangerous": "bad", "exec": "bad"}
_OUTCOMES = {
    "ok": ("✓", "good"),
    "pending": ("◆", "warn"),
    "approved": ("◆", "accent"),
    "running": ("…", "accent"),
    "failed": ("✕", "bad"),
    "refused": ("✕", "warn"),
    "denied": ("✕", "warn"),
    "unknown": ("?", "bad"),
}
_SOURCE_STATES = {"online": ("●", "good"), "connecting": ("○", "muted"), "untrusted": ("▲", "warn")}


def listed(items: Iterable[str]) -> str:
    # Translators: between the items of a list.
    return _(", ").join(items)


def sentences(*whole: str) -> str:
    """Whole sentences, one after another. Empty ones are left out, and a phrase is translated."""
    return spaced(translate(sentence) for sentence in whole if sentence)


def did_you_mean(typed: str, names: Iterable[str]) -> str:
    """A sentence about a misspelt name, or "" if no name is close."""
    return translate(suggestion(typed, names)).strip()


def duration_text(seconds: float) -> str:
    return translate(describe_duration(seconds))


def time_left(seconds: float) -> str:
    """Counts seconds only near the end, so that a long wait costs the link little."""
    whole = max(0, math.ceil(seconds))
    if whole < 300:
        return f"{whole // 60}:{whole % 60:02}"
    return in_minutes(whole)


def in_minutes(seconds: float) -> str:
    minutes = max(0, round(seconds / 60))
    if minutes < 60:
        return _("{minutes}m").format(minutes=minutes)
    return _("{hours}h {minutes:02}m").format(hours=minutes // 60, minutes=minutes % 60)


def approval_wait(waits_for: str) -> str:
    """Why an approved call has not run."""
    if waits_for == "caller":
        return _("It runs when the client calls again.")
    if waits_for == "daemon":
        return _("It runs when the daemon starts.")
    return _("Its source is down, so it runs when that is back.")


def local_time(moment: float | str) -> time.struct_time:
    """`moment` is Unix time or ISO 8601."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment).timestamp()
    return time.localtime(moment)


def date_and_time(moment: float | str) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", local_time(moment))


def clock(moment: float | str, *, seconds: bool = False) -> str:
    """Local time, with the date unless it is today, and the year if that could be in doubt."""
    then, today = local_time(moment), time.localtime()
    if then[:3] == today[:3]:
        return time.strftime("%H:%M:%S" if seconds else "%H:%M", then)
    if abs(time.mktime(then) - time.time()) < _NEAR_SECONDS:
        return time.strftime("%m-%d %H:%M", then)
    return time.strftime("%Y-%m-%d", then)


def outcome(name: str) -> Span:
    sign, tone = _OUTCOMES.get(name, ("-", "muted"))
    return Span(f"{sign} {term(name)}", tone)


def source_sign(source: SourceStatus) -> Span:
    return Span(*_SOURCE_STATES.get(source["state"], ("✕", "bad")))


def source_state(source: SourceStatus) -> str:
    return term(source["state"])


def mode(status: Status) -> Span:
    if not status["enabled"]:
        return Span(_("OFF"), "muted")
    if status["read_only"]:
        return Span(_("READ-ONLY"), "good")
    if status["allow_dangerous"]:
        return Span(_("DANGEROUS ON"), "bad")
    return Span(_("WRITES ON"), "warn")


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def items_of(text: str) -> list[str]:
    """A list as people type it, with either kind of comma."""
    return [item.strip() for item in text.replace("，", ",").split(",") if item.strip()]


def has_words(typed: str, *texts: str) -> bool:
    """Whether a filter matches: each of its words is somewhere in the texts, in any case."""
    whole = " ".join(texts).casefold()
    return all(word in whole for word in typed.casefold().split())


def chat_label(target: str, names: Mapping[str, str]) -> str:
    """The id comes first, since anybody can choose a name."""
    return f"{target} {names[target]}" if target in names else target


def scope_text(scope: ClientScope, *, whole: bool = False, names: Mapping[str, str] | None = None) -> str:
    """What a client may do. Unless `whole`, it is short enough for a row: tools and chats are counted, not named."""
    parts = [_sources_part(scope.get("sources"))]
    tiers = scope.get("tiers")
    if tiers is not None and set(tiers) != set(TIERS):
        parts.append(_("tiers {names}").format(names=listed(map(term, tiers)) or _("none")))
    parts += _named_limits(scope, names or {}) if whole else _counted_limits(scope)
    if scope.get("confirm") == "token":
        parts.append(_("asks its own user"))
    if not whole:
        return " · ".join(parts)
    if scope.get("push_events"):
        parts.append(_("gets pushed events"))
    hold_seconds = scope.get("hold_seconds")
    if hold_seconds is not None:
        parts.append(_("holds a call for {duration}").format(duration=duration_text(hold_seconds)))
    page_size = scope.get("max_result_chars")
    if page_size:
        parts.append(_("pages of {size} characters").format(size=page_size))
    expires = scope.get("expires")
    if expires:
        parts.append(_("until {time}").format(time=time.strftime("%Y-%m-%d %H:%M", local_time(expires))))
    # Translators: between the parts of a client's scope, which hold lists themselves.
    return _("; ").join(parts)


def _sources_part(sources: list[str] | None) -> str:
    if sources is None:
        return _("all sources")
    if not sources:
        return _("no sources yet")
    return _("sources {names}").format(names=listed(sources))


def _named_limits(scope: ClientScope, names: Mapping[str, str]) -> list[str]:
    only, closed, chats = scope.get("tools_whitelist"), scope.get("tools_blacklist"), scope.get("chats")
    parts = []
    if only:
        parts.append(_("only {tools}").format(tools=listed(only)))
    if closed:
        parts.append(_("never {tools}").format(tools=listed(closed)))
    if chats is not None:
        parts.append(_("chats {names}").format(names=listed(chat_label(chat, names) for chat in chats) or _("none")))
    return parts


def _counted_limits(scope: ClientScope) -> list[str]:
    only, closed, chats = scope.get("tools_whitelist"), scope.get("tools_blacklist"), scope.get("chats")
    parts = []
    if only:
        parts.append(ngettext("only {count:,} tool", "only {count:,} tools", len(only)).format(count=len(only)))
    if closed:
        parts.append(ngettext("{count:,} tool closed", "{count:,} tools closed", len(closed)).format(count=len(closed)))
    if chats is not None:
        parts.append(ngettext("{count:,} chat", "{count:,} chats", len(chats)).format(count=len(chats)))
    return parts


def tally(absence: Absence) -> str:
    """What happened while no console was attached, such as "3 ok, 1 refused, 2 events"."""
    parts = [
        _("{count:,} {outcome}").format(count=count, outcome=term(name)) for name, count in absence["calls"].items()
    ]
    events = len(absence["events"])
    if events:
        parts.append(ngettext("{count:,} event", "{count:,} events", events).format(count=events))
    return listed(parts)
