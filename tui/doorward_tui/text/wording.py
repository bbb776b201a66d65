"""How the console words and tones times, tiers, outcomes and states. A tone never stands without a word or sign."""

import json
import math
import time
from datetime import datetime

from doorward.api.messages import TIERS, Absence, ClientScope, SourceStatus, Status
from doorward_tui.text.spans import Span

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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def time_left(seconds: float) -> str:
    """Counts seconds only near the end, so that a long wait costs the link little."""
    whole = max(0, math.ceil(seconds))
    if whole < 300:
        return f"{whole // 60}:{whole % 60:02}"
    minutes = round(whole / 60)
    return f"{minutes}m" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def local_time(moment: float | str) -> time.struct_time:
    return time.localtime(datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment)


def clock(moment: float | str, *, seconds: bool = False) -> str:
    """Local time, with the date unless it is today, and the year if that could be in doubt."""
    then, today = local_time(moment), time.localtime()
    if then[:3] == today[:3]:
        return time.strftime("%H:%M:%S" if seconds else "%H:%M", then)
    return time.strftime("%m-%d %H:%M" if abs(time.mktime(then) - time.time()) < _NEAR_SECONDS else "%Y-%m-%d", then)


def outcome(name: str) -> Span:
    sign, tone = _OUTCOMES.get(name, ("-", "muted"))
    return Span(f"{sign} {name}", tone)


def source_sign(source: SourceStatus) -> Span:
    return Span(*_SOURCE_STATES.get(source["state"], ("✕", "bad")))


def source_state(source: SourceStatus) -> str:
    return source["state"].replace("_", " ")


def mode(status: Status) -> Span:
    if not status["enabled"]:
        return Span("OFF", "muted")
    if status["read_only"]:
        return Span("READ-ONLY", "good")
    return Span("DANGEROUS ON", "bad") if status["allow_dangerous"] else Span("WRITES ON", "warn")


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def items_of(text: str) -> list[str]:
    """A list as people type it, with either kind of comma."""
    return [item.strip() for item in text.replace("，", ",").split(",") if item.strip()]


def has_words(typed: str, *texts: str) -> bool:
    """Whether a filter matches: each of its words is somewhere in the texts, in any case."""
    whole = " ".join(texts).casefold()
    return all(word in whole for word in typed.casefold().split())


def scope_text(scope: ClientScope) -> str:
    sources, tiers, chats = scope.get("sources"), scope.get("tiers"), scope.get("chats")
    only, closed = scope.get("tools_whitelist"), scope.get("tools_blacklist")
    parts = [
        "all sources" if sources is None else ", ".join(sources) or "no source",
        "all tiers" if tiers is None or len(tiers) == len(TIERS) else ", ".join(tiers) or "no tier",
        only and f"only {counted(len(only), 'tool')}",
        closed and f"{counted(len(closed), 'tool')} closed",
        chats is not None and counted(len(chats), "chat"),
        scope.get("confirm") == "token" and "confirms by itself",
    ]
    return " · ".join(part for part in parts if isinstance(part, str))


def tally(absence: Absence) -> str:
    counts = [f"{count:,} {outcome}" for outcome, count in absence["calls"].items()]
    return ", ".join([*counts, *([counted(len(absence["events"]), "event")] if absence["events"] else [])])
