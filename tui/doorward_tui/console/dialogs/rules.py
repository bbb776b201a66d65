"""Writing a rule, and asking what would happen to a call."""

from typing import cast

from doorward.api.messages import JsonObject, Rule
from doorward.errors import InvalidInput
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.toolkit.dialog import PageDialog
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.conditions import SYNTAX, condition_text, names_in, parse_condition
from doorward_tui.text.wording import items_of

_EFFECTS = "Deny beats ask, and ask beats allow. Allow opens only writes, and never past a switch."
_VERDICTS = {"run": "It would run", "ask": "It would ask you", "refuse": "It would be refused"}


async def edit_rule(console: Console, rule: Rule | None = None, *, is_new: bool = True) -> None:
    start: Rule = rule or {"then": "ask"}
    known = {"tool": ["send_message"], "client": console.daemon.client_names, "source": console.daemon.source_names}
    then = ChoiceField("Then", ["deny", "ask", "allow"], start["then"], hint=_EFFECTS)
    subjects = {
        key: TextField(
            key.title(),
            ", ".join(names_in(start, key)),
            example="any",
            hint=f"One or more, such as {', '.join(names)}.",
        )
        for key, names in known.items()
    }
    written = [condition_text(*pair) for pair in start.get("when", {}).items()]
    written += [""] * max(1, 3 - len(written))
    conditions = [
        TextField("and" if at else "If", text, hint=SYNTAX, example="" if at else "always")
        for at, text in enumerate(written)
    ]

    async def submit() -> None:
        pairs = [parse_condition(field.value) for field in conditions if field.value]
        if len(dict(pairs)) < len(pairs):
            raise InvalidInput("An argument can have only one condition. List its values with commas.")
        made: JsonObject = {key: names for key, field in subjects.items() if (names := items_of(field.value))}
        if not (made or pairs):
            raise InvalidInput("Say what the rule is about: a tool, client, source or condition.")
        made = {key: names[0] if len(names) == 1 else names for key, names in made.items()}
        made |= {"when": dict(pairs), "then": then.value}
        await console.call(console.api.add_rule, cast(Rule, made), replacing=None if is_new else rule)

    fields = [then, *subjects.values(), *conditions]
    await FormDialog(console, "New rule" if is_new else "Edit the rule", fields, "Save", submit).ask()
    console.say("The rule is saved.")


async def explain_call(console: Console) -> None:
    client = ChoiceField("Client", console.daemon.client_names)
    tool = TextField("Tool", required=True, example="like send_message")
    arguments = TextField("Arguments", "{}", hint="As JSON. Nothing is sent.")

    async def submit() -> None:
        found = await console.call(console.api.explain, client.value, tool.value, arguments.json())
        fields = [text_field("Why", found["reason"])]
        if found["key"]:
            place = f"line {found['line']} of config.toml" if found["line"] else "its default"
            fields.append(text_field("Decided by", f"{found['key']}, {place}"))
        await PageDialog(console, _VERDICTS[found["verdict"]], lambda width: field_lines(fields, width)).ask()

    await FormDialog(console, "What would happen to this call?", [client, tool, arguments], "Explain", submit).ask()
