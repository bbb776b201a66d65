"""The operators who decide from a phone: listing, adding, testing and removing them."""

from doorward.api.messages import OperatorContact, OperatorInfo, OperatorSetup
from doorward.words import _
from doorward_tui.console.toolkit.dialog import ConfirmDialog, Dialog, PageDialog
from doorward_tui.console.toolkit.document import brief, paragraphs
from doorward_tui.console.toolkit.fields import CheckboxField, ChoiceField, FormField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, cell, column_width, muted
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.operators import contact_lines, reach_text, route_text
from doorward_tui.text.terms import term
from doorward_tui.text.wording import items_of

_MOST_ROWS = 8


class OperatorsDialog(Dialog[None]):
    def __init__(self, console: Console, operators: list[OperatorInfo]) -> None:
        super().__init__(console, _("Deciding from a phone"))
        self._rows: RowList[OperatorInfo] = RowList(lambda operator: operator["name"])
        self._rows.fill(operators)

    def draw(self, width: int, height: int) -> list[Line]:
        operators, chosen = self._rows.items, self._rows.selected
        if chosen is None:
            return brief(paragraphs(_("Nobody can decide from a phone. Press n to add someone."), width), 2)
        name_width = column_width((each["name"] for each in operators), 16) + 1
        route_width = column_width(map(route_text, operators), 28) + 1

        def render(each: OperatorInfo) -> Line:
            name = cell(each["name"], name_width, "bad bold" if each["problem"] else "bold")
            return [*name, *cell(route_text(each), route_width), muted(reach_text(each))]

        rows = self._rows.window(render, width, min(len(operators), _MOST_ROWS), active=True)
        if chosen["problem"]:
            return [*rows, BLANK, *brief(paragraphs(chosen["problem"], width, "bad"), 3)]
        return rows

    def key_map(self) -> list[Key]:
        has_one = self._rows.selected is not None
        return [
            Key("n", _("new"), "", self._add),
            Key("t", _("test"), "", self._test, has_one),
            Key("x", _("remove"), "", self._remove_operator, has_one),
            *movement(self._rows.move, self.page),
            self.leave_key(_("close")),
        ]

    async def _add(self) -> None:
        try:
            await add_operator(self.console)
        finally:
            await self._read_again()

    async def _test(self) -> None:
        name = self._rows.items[self._rows.at]["name"]
        await _show_contact(self.console, await self.console.call(self.console.api.test_operator, name))

    async def _remove_operator(self) -> None:
        name = self._rows.items[self._rows.at]["name"]
        effect = _("Their codes and ntfy topics end at once, and so do their approvals that have not run yet.")
        await ConfirmDialog(self.console, _("Remove {name}?").format(name=name), effect, _("Remove"), risky=True).ask()
        await self.console.call(self.console.api.remove_operator, name)
        await self._read_again()

    async def _read_again(self) -> None:
        self._rows.fill(await self.console.call(self.console.api.operators))
        self.redraw()


async def manage_operators(console: Console) -> None:
    await OperatorsDialog(console, await console.call(console.api.operators)).ask()


async def add_operator(console: Console) -> None:
    status = console.daemon.status
    bots = [source["name"] for source in status["sources"] if source["kind"] == "bot"] if status else []
    name = TextField(_("Name"), required=True, example=_("like lin"), hint=_("The record says operator:NAME."))
    contact = TextField(
        _("Account or ntfy"),
        required=True,
        example=_("like 20001, or https://ntfy.sh"),
        hint=_("Your own chat account, whose chat with the bot is then closed to clients. Or an ntfy server."),
    )
    bot = ChoiceField(_("Bot"), bots, hint=_("For an account: the bot that sends the cards."))
    token = TextField(_("ntfy token"), secret=True, example=_("none"), hint=_("Only for a server that asks for one."))
    tiers = CheckboxField(
        _("Decides"),
        {tier: term(tier) for tier in ("write", "dangerous")},
        ["write"],
        hint=_("A command can only ever be approved here."),
    )
    chats = TextField(_("Chats"), example=_("all"), hint=_("Confine it to some, like group:30001, private:20002."))

    async def submit() -> OperatorContact:
        setup: OperatorSetup = {"tiers": tiers.values}
        if bots and "://" not in contact.value:
            setup |= {"bot": bot.value, "user_id": contact.value}
        else:
            setup["ntfy"] = contact.value
        if token.value:
            setup["token"] = token.value
        if chats.value:
            setup["chats"] = items_of(chats.value)
        return await console.call(console.api.add_operator, name.value, setup)

    fields: list[FormField] = [name, contact, bot, token, tiers, chats]
    if len(bots) < 2:
        fields.remove(bot)
    form = FormDialog(console, _("Add a phone"), fields, _("Test and add"), submit, busy=_("Sending a test message…"))
    await _show_contact(console, await form.ask())


async def _show_contact(console: Console, contact: OperatorContact) -> None:
    text = "\n".join(contact_lines(contact))
    title = _("The phone of {name}").format(name=contact["name"])
    await PageDialog(console, title, lambda width: paragraphs(text, width)).ask()
