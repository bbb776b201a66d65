"""Makes the tool and config reference from the code."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from doorward.api.messages import BOT_EXTRAS, JsonObject
from doorward.config import model
from doorward.gate.source import Tool
from doorward.sources.bots import BOT_TOOLS
from doorward.sources.bots.catalog.tools import ACTIONS, tool_set_for
from doorward.sources.builtin import BUILTIN_TOOLS

DOCS = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- Made by scripts/reference. Change the code, not this page. -->"

TOOLS_INTRO = """\
A bot tool also takes `bot`, which is needed when the client sees several. Any call that can be challenged also takes
`confirm_token`. Arguments in **bold** are required, and an unknown one is refused. An upstream's tools are its own: see
[Upstreams](upstreams.md).

## Replies

`structuredContent` is an object, and the text block holds the same JSON. `isError` is false only when the action ran.

| Case | Fields |
|---|---|
| A bot tool ran | `data` |
| It needs confirmation | `requireConfirmation`, `confirmToken`, `expiresInSec`, `confirmedBy`, `message` |
| Refused or failed | `error` (a stable code) and `message`; `retryAfterSec` where waiting helps |
| Outcome unknown | `interrupted`, `executionMayHaveStarted`, `retrySafe: false`, `message` |

[Policy](policy.md#refusals) lists the gate's codes."""

CONFIG_INTRO = """\
`config.toml` is in the data folder: `--data-dir`, else `DOORWARD_DATA_DIR`, else `~/.local/share/doorward` on Linux and
`~/Library/Application Support/doorward` on macOS. `doorward reload` applies hand edits. A faulty file is refused with
key and cause, and the running policy stays. Doorward's own edits keep your comments and order.

```toml
[server]
enabled = true

[bots.main]
url = "ws://127.0.0.1:3001"
token = { env = "NAPCAT_TOKEN" }

[clients.cursor]
sources = ["main"]
tiers = ["read", "write"]

[[rules]]
tool = "send_message"
when = { scene_type = "group", scene_id = [30001, 30002] }
then = "allow"
```

Every key is optional except a source's address and a rule's `then`. A name has up to 32 letters, digits, `_` or `-`."""

SECTIONS: list[tuple[str, type[BaseModel], str]] = [
    ("`[server]`", model.ServerConfig, ""),
    ("`[policy]`", model.PolicyConfig, ""),
    ("`[bots.NAME]`", model.BotConfig, ""),
    ("`[bots.NAME.budget]`", model.BudgetConfig, ""),
    ("`[upstreams.NAME]`", model.UpstreamConfig, ""),
    ("`[clients.NAME]`", model.ClientConfig, ""),
    ("`[[rules]]`", model.RuleConfig, ""),
    ("`[alerts]`", model.AlertsConfig, ""),
    ("`[operators.NAME]`", model.OperatorConfig, ""),
    ("`[redaction]`", model.RedactionConfig, ""),
    ("Secrets", model.SecretReference, "A token, webhook, header or `env` value is a string, or a table with one key."),
]


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def arguments(schema: JsonObject) -> str:
    required = schema.get("required", ())
    return ", ".join(f"**`{name}`**" if name in required else f"`{name}`" for name in schema.get("properties", {}))


def tier_cell(tool: Tool) -> str:
    if tool.holds_calls:
        return "of its calls"
    tiers = {operation.tier for operation in tool.operations}
    return tiers.pop() if len(tiers) == 1 else "of the action"


def tool_row(tool: Tool) -> list[str]:
    definition = tool.definition
    return [f"`{tool.name}`", tier_cell(tool), arguments(definition["inputSchema"]), definition["description"]]


def tools_page() -> str:
    def protocols(tool: Tool) -> str:
        everything = {"allow_upload": True, "extras": BOT_EXTRAS, "image_folder": "images"}
        configs = (model.BotConfig(protocol=protocol, **everything) for protocol in (11, 12))
        return ", ".join(str(config.protocol) for config in configs if tool.name in tool_set_for(config).tools)

    head = ["Tool", "Tier", "Arguments", "What it does"]
    actions = (
        [
            f"`{name}`",
            entry.tier,
            arguments(entry.forms[name].signature.schema),
            f"`{entry.name}`" if entry.is_tool else "",
        ]
        for name, entry in ACTIONS.items()
    )
    return "\n\n".join(
        [
            f"# Tool reference\n\n{NOTICE}",
            TOOLS_INTRO,
            "## Bot tools",
            table([*head, "OneBot"], ([*tool_row(tool), protocols(tool)] for tool in BOT_TOOLS)),
            "## Actions for `call_action`",
            table(["Action", "Tier", "Parameters", "Same operation as"], actions),
            "## Built-in tools",
            table(head, map(tool_row, BUILTIN_TOOLS)),
        ]
    )


def default_cell(field: FieldInfo) -> str:
    if field.is_required() or field.default in (None, (), {}):
        return ""
    return f"`{json.dumps(field.default)}`"


def key_rows(section: type[BaseModel]) -> list[list[str]]:
    # The inherited tool lists would come first, before the keys that matter most.
    fields = sorted(section.model_fields.items(), key=lambda item: item[0].startswith("tools_"))
    return [[f"`{name}`", default_cell(field), field.description] for name, field in fields if field.description]


def config_page() -> str:
    parts = [f"# Config reference\n\n{NOTICE}", CONFIG_INTRO]
    for title, section, note in SECTIONS:
        parts.append(f"## {title}")
        if note:
            parts.append(note)
        parts.append(table(["Key", "Default", "Meaning"], key_rows(section)))
    return "\n\n".join(parts)


def pages() -> dict[Path, str]:
    return {DOCS / "tools.md": f"{tools_page()}\n", DOCS / "config.md": f"{config_page()}\n"}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
