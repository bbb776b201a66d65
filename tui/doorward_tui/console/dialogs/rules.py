"""Writing a rule, and asking what would happen to a call."""

from typing import cast

from doorward.api.messages import JsonObject, Rule
from doorward.errors import InvalidInput
from doorward.words import _, translate
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.toolkit.dialog import PageDialog
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.conditions import SYNTAX, condition_text, names_in, parse_condition
from doorward_tui.text.terms import term
from doorward_tui.text.wording import items_of, listed


async def edit_rule(console: Console, rule: Rule | None = None, *, is_new: bool = True, intro: str = "") -> None:
    start: Rule = rule or {"then": "ask"}
    hint = _("Deny beats ask, and ask beats allow. Allow never opens what a switch or scope closes.")
    then = ChoiceField(
        _("Then"), {effect: term(effect) for effect in ("deny", "ask", "allow")}, start["then"], hint=hint
    )
    subjects = {
        "tool": _subject_field(_("Tool"), names_in(start, "tool"), ["send_message"]),
        "client": _subject_field(_("Client"), names_in(start, "client"), console.daemon.client_names),
        "source": _subject_field(_("Source"), names_in(start, "source"), console.daemon.source_names),
    }
    written = [condition_text(*pair) for pair in start.get("when", {}).items()]
    written += [""] * max(1, 3 - len(written))
    syntax = translate(SYNTAX)
    conditions = [TextField(_("If"), written[0], hint=syntax, example=_("always"))]
    conditions += [TextField(_("and"), text, hint=syntax) for text in written[1:]]
    hint = _("For allow: the most calls in a period, like 10/1h. A dangerous tool needs one, a client and a chat.")
    limit = TextField(_("Limit"), start.get("limit", ""), example=_("none"), hint=hint)

    async def submit() -> None:
        pairs = [parse_condition(field.value) for field in conditions if field.value]
        if len(dict(pairs)) < len(pairs):
            raise InvalidInput(_("An argument can have only one condition. List its values with commas."))
        made: JsonObject = {}
        for key, field in subjects.items():
            names = items_of(field.value)
            if names:
                made[key] = names[0] if len(names) == 1 else names
        if not (made or pairs):
            raise InvalidInput(_("Say what the rule is about: a tool, client, source or condition."))
        made |= {"when": dict(pairs), "then": then.value}
        if limit.value:
            made["limit"] = limit.value
        await console.call(console.api.add_rule, cast(Rule, made), replacing=None if is_new else rule)

    fields = [then, *subjects.values(), *conditions, limit]
    title = _("New rule") if is_new else _("Edit the rule")
    await FormDialog(console, title, fields, _("Save"), submit, intro=intro).ask()
    console.say(_("The rule is saved."))


def _subject_field(label: str, names: list[str], examples: list[str]) -> TextField:
    hint = _("One or more, such as {examples}.").format(examples=listed(examples))
    return TextField(label, ", ".join(names), example=_("any"), hint=hint)


async def explain_call(console: Console) -> None:
    client = ChoiceField(_("Client"), console.daemon.client_names)
    tool = TextField(_("Tool"), required=True, example=_("like send_message"))
    arguments = TextField(_("Arguments"), "{}", hint=_("As JSON. Nothing is sent."))

    async def submit() -> None:
        found = await console.call(console.api.explain, client.value, tool.value, arguments.json())
        fields = [text_field(_("Why"), found["reason"])]
        if found["key"]:
            place = _("{key}, line {line} of config.toml") if found["line"] else _("{key}, its default")
            fields.append(text_field(_("Decided by"), place.format(key=found["key"], line=found["line"])))
        verdicts = {"run": _("It would run"), "ask": _("It would ask you"), "refuse": _("It would be refused")}
        await PageDialog(console, verdicts[found["verdict"]], lambda width: field_lines(fields, width)).ask()

    await FormDialog(
        console, _("What would happen to this call?"), [client, tool, arguments], _("Explain"), submit
    ).ask()
