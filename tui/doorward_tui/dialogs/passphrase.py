"""Asking for the operator's passphrase, and setting it."""

from doorward.errors import InvalidInput
from doorward_tui.desk import Desk
from doorward_tui.dialogs.dialog import Confirm
from doorward_tui.dialogs.fields import Text
from doorward_tui.dialogs.form import Form
from doorward_tui.widgets.editor import Editor

_WHY = (
    "An AI client with a shell on this account could approve its own calls. With a passphrase, approving and"
    " loosening ask for it, once in each console. Tightening never does."
)


async def unlock(desk: Desk) -> None:
    typed = Text("Passphrase", required=True, secret=True)
    intro = "Approving and loosening need it. This console asks only once."

    async def submit() -> None:
        passphrase, typed.editor = typed.editor.text, Editor()
        await desk.call(desk.link.api.unlock, passphrase)

    await desk.ask(Form(desk, "Unlock", [typed], "Unlock", submit, intro=intro, busy="Checking…"))


async def change_passphrase(desk: Desk) -> None:
    is_set = bool(desk.link.status and desk.link.status["passphrase"])
    first = Text("New passphrase", required=not is_set, secret=True, example="empty removes it" * is_set)
    second = Text("Once more", required=not is_set, secret=True)

    async def submit() -> None:
        if first.editor.text != second.editor.text:
            raise InvalidInput("The two differ. Type the same in both.")
        if not first.editor.text:
            warning = "Any program that runs as this user can then approve calls."
            await desk.ask(Confirm(desk, "Remove the passphrase?", warning, "Remove", risky=True))
        await desk.call(desk.link.api.set_passphrase, first.editor.text or None)
        desk.say("The passphrase is set." if first.editor.text else "The passphrase is removed.")

    await desk.ask(Form(desk, "Operator passphrase", [first, second], "Save", submit, intro=_WHY, busy="Saving…"))
