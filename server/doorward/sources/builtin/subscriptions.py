"""The tools that subscribe to the bots' events and poll for them."""

from collections.abc import Iterator

from doorward.api.messages import JsonObject
from doorward.errors import InvalidArguments, Refusal
from doorward.gate.caller import Caller
from doorward.gate.page_size import items_that_fit
from doorward.gate.source import Action, Context
from doorward.redaction import Cleaned, Redactor
from doorward.sources.bots import BotSource
from doorward.sources.bots.catalog.specs import STRANGERS
from doorward.sources.builtin.events import BUFFERED_EVENTS, IDLE_SECONDS, SUBSCRIBE, Subscription
from doorward.sources.builtin.tool import (
    BuiltinParts,
    BuiltinRead,
    BuiltinTool,
    is_bot,
    is_open_on_a_bot,
    number,
    reads,
    require_source,
    text,
)
from doorward.words import phrase

_SUBSCRIPTION_ID = text()


async def _subscribe(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    bot, kinds, chats = arguments.get("bot"), arguments.get("kinds"), arguments.get("chats")
    if bot is not None:
        require_source(parts.gate.policy, context.caller, bot, SUBSCRIBE)
        if bot not in parts.gate.policy.config.bots:
            raise InvalidArguments(f"{bot} is not a bot, and only bots have events.")
    if not all(is_open_on_a_bot(parts.gate.policy, context.caller, chat, bot) for chat in chats or ()):
        raise Refusal("Some of those chats are outside this client's chat scope.", code="out_of_scope")
    subscription = Subscription(
        context.caller, bot, frozenset(kinds) if kinds else None, frozenset(chats) if chats else None
    )
    parts.subscriptions.subscribe(subscription)
    return {"subscriptionId": subscription.id, "cursor": 0, "idleSeconds": IDLE_SECONDS}


async def _poll(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    subscription = parts.subscriptions.get(context.caller, arguments["subscription_id"])
    cursor = int(arguments.get("cursor", subscription.delivered))
    if cursor > subscription.count:
        raise InvalidArguments("Invalid arguments: cursor is not one that this subscription gave.")
    await subscription.wait(cursor, arguments["wait_seconds"])
    page = parts.subscriptions.get(context.caller, subscription.id).take(cursor)
    events = [{"bot": event.bot, "kind": event.kind, "chat": event.chat, **event.data} for event in page.events]
    if context.max_result_chars is not None:
        events = items_that_fit(events, context.max_result_chars)
        subscription.delivered -= len(page.events) - len(events)  # the rest is for the next poll
    heard = [event for event in events if event["kind"] != "gap"]
    result: JsonObject = {"events": heard, "cursor": subscription.delivered, "dropped": page.dropped}
    gaps = [{key: event[key] for key in ("bot", "since", "until")} for event in events if event["kind"] == "gap"]
    gaps += _present_gaps(parts, subscription)
    if gaps:
        result |= {"gaps": gaps, "note": "Events in these gaps are lost. A chat's history still has its messages."}
    return result


def _present_gaps(parts: BuiltinParts, subscription: Subscription) -> Iterator[JsonObject]:
    for name in parts.subscriptions.bots_of(subscription):
        source = parts.source_manager.sources.get(name)
        if isinstance(source, BotSource) and not (source.bot.connection.state == "online" and source.hears_events):
            since = source.bot.connection.missed_events_since
            yield {"bot": name, "since": since and int(since), "until": None}


class EventPoll(BuiltinRead):
    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        """Each event was redacted once for all subscribers, and each page is sized to the output cap."""
        return Cleaned(result, masked=False, cut=False)

    def origin_of(self, result: JsonObject) -> JsonObject:
        events = result["events"]
        if not events:
            return {}
        chats = {event["chat"] for event in events if event["chat"]}
        return {"gave": sorted(chats), "from": sorted({event["bot"] for event in events})}


def _prepare_poll(builtin: BuiltinTool, parts: BuiltinParts, arguments: JsonObject, _: Caller) -> Action:
    return EventPoll(
        operation=builtin.operation,
        arguments=arguments,
        summary=phrase("Poll for events"),
        occupies=False,
        parts=parts,
        handler=_poll,
        defaults=builtin.defaults,
    )


async def _unsubscribe(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    parts.subscriptions.end(parts.subscriptions.get(context.caller, arguments["subscription_id"]))
    return {"ok": True}


TOOLS = (
    BuiltinTool(
        name=SUBSCRIBE.name,
        works_on=is_bot,
        description="Start collecting the bots' events, for poll_events.",
        properties={
            "bot": text("Only this bot's."),
            "kinds": {
                "type": "array",
                "items": {"type": "string", "enum": ["message", "notice", "request"]},
            },
            "chats": {
                "type": "array",
                "maxItems": 200,
                "items": {"type": "string", "maxLength": 200, "pattern": "^(group|private|channel):.+$"},
                "description": 'Such as "group:30001", "private:20002" or "group:*".',
            },
        },
        prepare=reads(_subscribe, phrase("Subscribe to events")),
    ),
    BuiltinTool(
        name="poll_events",
        works_on=is_bot,
        description=(
            f"The events after `cursor`. The last {BUFFERED_EVENTS} are kept; `dropped` counts those lost before them. "
            f"{STRANGERS}"
        ),
        properties={
            "subscription_id": _SUBSCRIPTION_ID,
            "cursor": number("From the last reply. Without it, go on from the last poll.", 0),
            "wait_seconds": {
                "type": "number",
                "minimum": 0,
                "maximum": 50,
                "description": "How long to wait if there is no event yet.",
                "default": 0,
            },
        },
        required=("subscription_id",),
        also_named=(SUBSCRIBE.name,),
        prepare=_prepare_poll,
    ),
    BuiltinTool(
        name="unsubscribe_events",
        works_on=is_bot,
        description="End a subscription.",
        properties={"subscription_id": _SUBSCRIPTION_ID},
        required=("subscription_id",),
        also_named=(SUBSCRIBE.name,),
        prepare=reads(_unsubscribe, phrase("End a subscription")),
    ),
)
