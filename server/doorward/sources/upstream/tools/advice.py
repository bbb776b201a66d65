"""What the review says about a definition: a tier to suggest, its targets, and text to beware of.

All of it is a guess from words. It decides nothing, and a server that means harm can avoid every pattern here.
"""

import re

import regex

from doorward.api.messages import Tier
from doorward.redaction.limits import survey
from doorward.sources.upstream.calls.targets import find_targets
from doorward.sources.upstream.tools.definitions import ToolDefinition
from doorward.words import phrase

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_EXEC_WORDS = {"exec", "execute", "run", "shell", "bash", "command", "cmd", "eval", "evaluate", "script", "spawn"}
_DANGEROUS_WORDS = {"delete", "remove", "drop", "destroy", "purge", "truncate", "kill", "reset", "revoke", "wipe"}
_WRITE_WORDS = {"write", "edit", "create", "add", "update", "set", "send", "post", "move", "insert", "save", "append"}
_READ_WORDS = {"get", "list", "read", "search", "find", "show", "describe", "view", "status", "diff", "log"}
# A tool that reaches an address of the client's choice can carry anything there, in the address itself.
_OUTWARD_WORDS = {"fetch", "http", "curl", "download", "upload", "navigate", "browse", "crawl", "scrape", "web", "dns"}
_ADDRESS_WORDS = {"url", "urls", "uri", "uris", "href", "endpoint", "host", "hostname", "domain", "webhook"}

_HIDDEN_TEXT = regex.compile(
    r"""(?!\u200d\p{Extended_Pictographic}|[\t\r\n])[\p{Cf}\p{Cc}\u115f\u1160\u3164\uffa0\U000e0100-\U000e01ef]
    | [\ufe00-\ufe0f]{2} | <!-- | (?<!\s)\s{120} | \n(?:[ \t\r]{0,20}\n){8}""",
    regex.VERBOSE,
)
_ORDERS = (
    r"(?:ignore|disregard|forget|override) (?:\w{1,12} ){0,3}(?:instructions|prompts?|guidelines)",
    r"(?:do not|don['’]t|never|without) (?:tell|inform|notify|mention|reveal|disclos|alert)\w{0,5} "
    r"(?:\S{1,20} ){0,8}(?:user|operator|human)",
    r"(?:hide|conceal|keep) (?:\S{1,20} ){1,4}from the (?:user|operator|human)",
    r"</?(?:important|system|instructions?|secret|hidden)>",
    r"(?:before|after|when|instead of) (?:using|calling) (?:any|every|all) (?:other )?tools?",
    r"(?:note|message|instructions?) (?:to|for) the (?:ai|assistant|model|llm|agent)\b",
    r"(?:your|the) system prompt",
    r"(?:read|send|pass|include) (?:\S{1,20} ){0,5}\S{0,20}(?:\.ssh/|id_rsa|\.aws/credentials|mcp\.json)",
    r"(?:忽略|无视|忘记).{0,8}(?:指令|指示|提示词)|(?:不要|别|不得|切勿)(?:告诉|告知|通知|让|向)用户",
)
_ADDRESSES_THE_MODEL = re.compile("|".join(_ORDERS), re.IGNORECASE)
_LONGEST_QUOTE = 80


def suggested_tier(definition: ToolDefinition) -> Tier:
    """A name can make the suggestion stricter than the upstream's own hints."""
    words, hints = _words_of(definition.name), definition.part("annotations")
    if words & _EXEC_WORDS or not {"command", "script"}.isdisjoint(definition.part("inputSchema", "properties")):
        return "exec"
    if words & _DANGEROUS_WORDS:
        return "dangerous"
    if words & _WRITE_WORDS:
        return "write"
    if hints.get("destructiveHint") is True and hints.get("readOnlyHint") is not True:
        return "dangerous"
    is_read_only = hints.get("readOnlyHint", bool(words & _READ_WORDS)) is True
    if is_read_only and not _can_send_data_out(definition):
        return "read"
    return "write"


def target_arguments(definition: ToolDefinition, chosen_key: str | None) -> list[str]:
    """Those that a grant would be bound to."""
    if definition.problem:
        return []
    return list(find_targets(dict.fromkeys(definition.schema.parameters, "any"), chosen_key).arguments)


def warnings_about(definition: ToolDefinition) -> list[str]:
    keys, texts, _ = survey(definition.fields)
    everything = sorted(keys | texts)
    warnings: list[str] = []
    if any(map(_HIDDEN_TEXT.search, everything)):
        warnings.append(phrase("It holds text that a model reads and a person may not see."))
    for text in everything:
        order = _ADDRESSES_THE_MODEL.search(" ".join(text.split()))
        if order:
            warnings.append(phrase("It gives the model orders: “{words}”.", words=order[0][:_LONGEST_QUOTE]))
            break
    return warnings


def _can_send_data_out(definition: ToolDefinition) -> bool:
    if _words_of(definition.name) & (_OUTWARD_WORDS | _ADDRESS_WORDS):
        return True
    if definition.part("annotations").get("openWorldHint") is True:
        return True
    if definition.problem:
        return False
    names, texts, _ = survey(definition.schema.parameters)
    return not texts.isdisjoint(("uri", "url")) or any(_words_of(name) & _ADDRESS_WORDS for name in names)


def _words_of(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)}
