"""Asking for the operator's passphrase, and setting it."""

from doorward.errors import InvalidInput
from doorward.words import _
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.editor import LineEditor
from doorward_tui.console.toolkit.fields import TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console


async def unlock(console: Console) -> None:
    typed = TextField(_("Passphrase"), required=True, secret=True)
    intro = _("Approving and loosening need it. This console asks only once.")

    async def submit() -> None:
        passphrase = typed.editor.text
        typed.editor = LineEditor()
        await console.call(console.api.unlock, passphrase)

    await FormDialog(console, _("Unlock"), [typed], _("Unlock"), submit, intro=intro, busy=_("Checking…")).ask()


async def change_passphrase(console: Console) -> None:
    is_set = bool(console.daemon.status and console.daemon.status["passphrase"])
    first = TextField(
        _("New passphrase"), required=not is_set, secret=True, example=_("empty removes it") if is_set else ""
    )
    second = TextField(_("Once more"), required=not is_set, secret=True)

    why = _(
        "An AI client with a shell on this account could approve its own calls. With a passphrase, approving and"
        " loosening ask for it, once in each console. Tightening never does."
    )

    async def submit() -> None:
        if first.editor.text != second.editor.text:
            raise InvalidInput(_("The two differ. Type the same in both."))
        if not first.editor.text:
            warning = _("Any program that runs as this user can then approve calls.")
            await ConfirmDialog(console, _("Remove the passphrase?"), warning, _("Remove"), risky=True).ask()
        await console.call(console.api.set_passphrase, first.editor.text or None)
        console.say(_("The passphrase is set.") if first.editor.text else _("The passphrase is removed."))

    await FormDialog(
        console, _("Operator passphrase"), [first, second], _("Save"), submit, intro=why, busy=_("Saving…")
    ).ask()
