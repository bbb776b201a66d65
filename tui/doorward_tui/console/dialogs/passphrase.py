"""Asking for the operator's passphrase, and setting it."""

from doorward.errors import InvalidInput
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.editor import LineEditor
from doorward_tui.console.toolkit.fields import TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console

_WHY = (
    "An AI client with a shell on this account could approve its own calls. With a passphrase, approving and"
    " loosening ask for it, once in each console. Tightening never does."
)


async def unlock(console: Console) -> None:
    typed = TextField("Passphrase", required=True, secret=True)
    intro = "Approving and loosening need it. This console asks only once."

    async def submit() -> None:
        passphrase, typed.editor = typed.editor.text, LineEditor()
        await console.call(console.api.unlock, passphrase)

    await FormDialog(console, "Unlock", [typed], "Unlock", submit, intro=intro, busy="Checking…").ask()


async def change_passphrase(console: Console) -> None:
    is_set = bool(console.daemon.status and console.daemon.status["passphrase"])
    first = TextField("New passphrase", required=not is_set, secret=True, example="empty removes it" * is_set)
    second = TextField("Once more", required=not is_set, secret=True)

    async def submit() -> None:
        if first.editor.text != second.editor.text:
            raise InvalidInput("The two differ. Type the same in both.")
        if not first.editor.text:
            warning = "Any program that runs as this user can then approve calls."
            await ConfirmDialog(console, "Remove the passphrase?", warning, "Remove", risky=True).ask()
        await console.call(console.api.set_passphrase, first.editor.text or None)
        console.say("The passphrase is set." if first.editor.text else "The passphrase is removed.")

    await FormDialog(console, "Operator passphrase", [first, second], "Save", submit, intro=_WHY, busy="Saving…").ask()
