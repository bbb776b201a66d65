"""Writing a rule, trying a rule or a draft config on the record, and asking what would happen to a call."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from doorward.api.messages import JsonObject, ReplayReport, Rule
from doorward.errors import DoorwardError, InvalidInput, cause_of
from doorward.times import parse_moment
from doorward.words import _, translate
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.daemon_link import follow
from doorward_tui.console.toolkit.dialog import PageDialog, WidePageDialog
from doorward_tui.console.toolkit.document import brief, paragraphs
from doorward_tui.console.toolkit.fields import ChoiceField, FormField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line
from doorward_tui.console.toolkit.scrolling import padded
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.conditions import SYNTAX, condition_text, names_in, parse_condition
from doorward_tui.text.replay import change_text, replay_progress, replay_summary
from doorward_tui.text.sanitiser import one_line
from doorward_tui.text.terms import term
from doorward_tui.text.wording import items_of, listed

_REPLAYED_SECONDS = 7 * 86400
_TYPING_PAUSE_SECONDS = 0.3


class RuleEditor(FormDialog[None]):
    """Below the form it says how many of the last week's calls the rule would have changed, as it is typed."""

    def __init__(
        self,
        console: Console,
        title: str,
        fields: Sequence[FormField],
        typed_rule: Callable[[], Rule],
        replacing: Rule | None,
        intro: str,
    ) -> None:
        super().__init__(console, title, fields, _("Save"), self._save, intro=intro)
        self._typed_rule = typed_rule
        self._replacing = replacing
        self._tried: Rule | None = None
        self._report: ReplayReport | None = None
        self._fault = ""  # why the rule as typed could not be saved

    def on_mount(self) -> None:
        self.call_later(self.redraw)

    def draw(self, width: int, height: int) -> list[Line]:
        self._replay_if_changed()  # here, since a key, a paste and a click all lead to a draw
        text, tone = self._replay_text()
        below = padded(brief(paragraphs(text, width, tone), 2), 2)
        return [*super().draw(width, height - len(below)), *below]

    def actions(self) -> list[Key]:
        has_calls = bool(self._report and self._report["differences"])
        return [*super().actions(), Key("ctrl+r", _("those calls"), "", self._show_calls, has_calls)]

    async def _save(self) -> None:
        await self.console.call(self.api.add_rule, self._typed_rule(), replacing=self._replacing)

    def _replay_text(self) -> tuple[str, str]:
        report = self._report
        if self._tried is None:
            return "", ""
        if report is None:
            return self._fault or _("Trying it on the last 7 days…"), "muted"
        if not report["finished"]:
            return replay_progress(report), "muted"
        return _("Last 7 days: {result}").format(result=replay_summary(report)), "warn" if report["changed"] else ""

    def _replay_if_changed(self) -> None:
        try:
            rule = self._typed_rule()
        except InvalidInput:
            rule = None
        if rule != self._tried and self.is_mounted:
            self._tried, self._report, self._fault = rule, None, ""
            self.restart(self._replay)

    async def _replay(self) -> None:
        await asyncio.sleep(_TYPING_PAUSE_SECONDS)
        if self._tried is None:
            return
        since = time.time() - _REPLAYED_SECONDS
        try:
            await follow(self.api.replay_rule(self._tried, since, replacing=self._replacing), self._take)
        except DoorwardError as error:
            self._report, self._fault = None, translate(error.message)
            self.redraw()

    def _take(self, report: ReplayReport) -> None:
        self._report = report
        self.redraw()

    async def _show_calls(self) -> None:
        if self._report is not None:
            await show_replay(self.console, self._report)


async def show_replay(console: Console, report: ReplayReport) -> None:
    reasons = [f"{each['count']:,} × {change_text(each)}: {translate(each['reason'])}" for each in report["reasons"]]
    calls = [
        one_line(f"{each['id']}  {each['client']}  {change_text(each)}  {translate(each['summary'])}")
        for each in report["differences"]
    ]
    text = "\n".join([replay_summary(report), *map(one_line, reasons), "", *calls])
    await WidePageDialog(console, _("What would have gone differently"), partial(paragraphs, text)).ask()


async def replay_file(console: Console) -> None:
    hint = _("A whole config, or only [[rules]] to add to the one in force. Nothing is changed or sent.")
    file = TextField(_("Draft file"), required=True, example=_("like ~/draft.toml"), hint=hint)
    since = TextField(_("Since"), "7d", required=True, hint=_("Like 2h, 7d or 2027-01-31."))
    reports: list[ReplayReport] = []

    def take(report: ReplayReport) -> None:
        reports[:] = [report]
        if report["finished"]:
            console.clear_notice()
        else:
            console.say(replay_progress(report), "busy")

    async def submit() -> None:
        draft = await asyncio.to_thread(_read_draft, file.value)
        await follow(console.api.replay(draft, parse_moment(since.value)), take)

    title = _("Try a draft config on the record")
    await FormDialog(console, title, [file, since], _("Replay"), submit, busy=_("Replaying…")).ask()
    if reports and reports[0]["finished"]:
        await show_replay(console, reports[0])


def _read_draft(typed: str) -> str:
    try:
        return Path(typed).expanduser().read_bytes().decode("utf-8-sig")
    except (OSError, RuntimeError) as error:
        cause = translate(cause_of(error))
        raise InvalidInput(_("Cannot read {path}: {cause}.").format(path=typed, cause=cause)) from None
    except UnicodeDecodeError:
        raise InvalidInput(_("{file} is not UTF-8 text. Save it again as UTF-8.").format(file=typed)) from None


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

    def typed_rule() -> Rule:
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
        return cast(Rule, made)

    fields = [then, *subjects.values(), *conditions, limit]
    title = _("New rule") if is_new else _("Edit the rule")
    await RuleEditor(console, title, fields, typed_rule, None if is_new else rule, intro).ask()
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
