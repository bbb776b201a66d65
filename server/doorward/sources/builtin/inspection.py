"""The tools that show a client the policy, the state of its sources and their logs."""

import asyncio
import platform

from doorward import __version__
from doorward.api.messages import JsonObject, Tier
from doorward.config.model import OPERATOR, BotConfig
from doorward.errors import CallFailed, NotFound, Refusal, StorageError
from doorward.gate.caller import Caller
from doorward.gate.execution import limits
from doorward.gate.page_size import items_that_fit
from doorward.gate.policy.chats import ChatScope
from doorward.gate.source import CALL_SECONDS, MOST_BATCH_ROWS, Action, Context
from doorward.logs import read_tail
from doorward.redaction import TOOL_BOUNDS
from doorward.sources.bots.catalog.specs import STRANGERS
from doorward.sources.bots.catalog.tools import ACTIONS
from doorward.sources.bots.messages import HEADING
from doorward.sources.builtin.events import MOST_SUBSCRIPTIONS
from doorward.sources.builtin.tool import (
    BuiltinParts,
    BuiltinRead,
    BuiltinTool,
    is_open_on_a_bot,
    number,
    own_sources,
    reads,
    require_source,
    text,
)
from doorward.times import iso_time
from doorward.words import phrase


async def _security_policy(parts: BuiltinParts, _: JsonObject, context: Context) -> JsonObject:
    caller, catalog = context.caller, parts.gate.catalog
    policy = catalog.policy
    config, scope, sources = policy.config, policy.known(caller.name), own_sources(policy, caller)
    usable = {operation for each in catalog.usable(caller, "call_action") for operation in each.operations}

    chats = None
    if scope.chats is not None:
        chats = [chat for chat in scope.chats if is_open_on_a_bot(policy, caller, chat)]

    def actions(tier: Tier) -> list[str]:
        names = {name for operation in usable if operation.tier == tier for name in operation.aliases}
        return [name for name in ACTIONS if name in names]

    return {
        "enabled": config.server.enabled,
        "readOnly": config.policy.read_only,
        "allowDangerous": config.policy.allow_dangerous,
        "client": {
            "name": caller.name,
            "sources": sources,
            "tiers": list(scope.tiers),
            "chats": chats,
            "confirm": scope.confirm,
            "expires": scope.expires and iso_time(scope.expires.timestamp()),
            "tools": [tool["name"] for tool in catalog.listing(caller)],
        },
        "limits": {
            "challengeSeconds": policy.challenge_seconds(caller.name, by_token=scope.confirm == "token"),
            "holdSeconds": config.hold_seconds(caller.name),
            "callSeconds": CALL_SECONDS,
            "callsAtWork": limits.MOST_AT_WORK,
            "callsOnOneSource": limits.MOST_ON_ONE_SOURCE,
            "challenges": limits.MOST_CHALLENGES,
            "subscriptions": MOST_SUBSCRIPTIONS,
            "batchCalls": MOST_BATCH_ROWS,
            "outputBytes": TOOL_BOUNDS.max_bytes,
            "resultChars": scope.max_result_chars,
            "budgets": {name: config.bots[name].budget.model_dump() for name in sources if name in config.bots},
        },
        "readOnlyActions": actions("read"),
        "sideEffectActions": actions("write"),
        "dangerousActions": actions("dangerous"),
    }


async def _runtime_status(parts: BuiltinParts, _: JsonObject, context: Context) -> JsonObject:
    names = own_sources(parts.gate.policy, context.caller)
    statuses = [status for status in parts.source_manager.statuses() if status["name"] in names]

    def summaries(kind: str) -> list[JsonObject]:
        chosen = (status for status in statuses if status["kind"] == kind)
        return [{"name": status["name"], "state": status["state"], "detail": status["detail"]} for status in chosen]

    return {
        "host": {"doorward": __version__, "system": platform.system(), "python": platform.python_version()},
        "bots": summaries("bot"),
        "upstreams": summaries("upstream"),
    }


class LogRead(BuiltinRead):
    async def confine(self, chats: ChatScope) -> None:
        if chats.lacks_only_operator_chats:
            return  # their entries are left out when it is read
        raise Refusal(
            "A log shows every chat, so a client that is kept out of some cannot read it.", code="out_of_scope"
        )


def _prepare_log_read(builtin: BuiltinTool, parts: BuiltinParts, arguments: JsonObject, caller: Caller) -> Action:
    policy = parts.gate.policy
    names = own_sources(policy, caller)
    source = arguments.get("source", "")
    if "source" not in arguments and len(names) == 1:
        source = names[0]
    require_source(policy, caller, source, builtin.operation)
    return LogRead(
        operation=builtin.operation,
        arguments={**arguments, "source": source},
        summary=phrase("Read the log of {source}", source=source),
        parts=parts,
        handler=_read_logs,
        defaults=builtin.defaults,
        reads_from=source,
        fit_page=_fit_log,
    )


async def _read_logs(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    config = parts.gate.policy.config
    hidden = []
    if arguments["source"] in config.bots and context.caller.name != OPERATOR:
        hidden = [HEADING, *(operator.user_id for operator in config.operators.values() if operator.user_id)]
        hidden += [account for bot in config.bots.values() for account in bot.former_operators]
    try:
        tail = await asyncio.to_thread(
            read_tail,
            parts.source_manager.get(arguments["source"]).log_path(),
            parts.gate.redactor,
            lines=int(arguments["lines"]),
            contains=arguments.get("contains", ""),
            hidden_words=hidden,
        )
    except (NotFound, StorageError) as error:
        raise CallFailed(error.message, code="no_log") from error
    return {"lines": [line["text"] for line in tail.lines], "truncated": tail.truncated}


def _fit_log(page: JsonObject, _: JsonObject, size: int) -> JsonObject:
    """The newest lines are kept."""
    lines = items_that_fit(page["lines"][::-1], size)[::-1]
    return page | {"lines": lines, "truncated": page["truncated"] or lines != page["lines"]}


TOOLS = (
    BuiltinTool(
        name="get_security_policy",
        description="What this client may do now: the switches, its scope, the limits and the OneBot actions by tier.",
        properties={},
        prepare=reads(_security_policy, phrase("Read the security policy")),
    ),
    BuiltinTool(
        name="get_runtime_status",
        description="Whether this client's bots and upstream servers are connected, and if not, why.",
        properties={},
        prepare=reads(_runtime_status, phrase("Read the runtime status")),
    ),
    BuiltinTool(
        name="read_logs",
        description=f"The last lines of a bot's log or an upstream's stderr, redacted. {STRANGERS}",
        works_on=lambda source: not isinstance(source, BotConfig) or bool(source.log_file),
        properties={
            "source": text("The bot or upstream. Needed when there are several."),
            "lines": number("", 1, 200, default=100),
            "contains": text("Only lines with this text, in any case."),
        },
        prepare=_prepare_log_read,
    ),
)
