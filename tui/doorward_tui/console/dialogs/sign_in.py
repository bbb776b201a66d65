"""Signing in to a hosted upstream: an address to open on any device, then the address that the browser ends at."""

from doorward.api.messages import SourceAdded
from doorward.words import _
from doorward_tui.console import terminal
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.toolkit.dialog import WidePageDialog
from doorward_tui.console.toolkit.fields import TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.sanitiser import one_line
from doorward_tui.text.wording import listed


async def sign_in(console: Console, name: str) -> None:
    console.say(_("Asking {name} where to sign in…").format(name=name), "busy")
    request = await console.call(console.api.start_sign_in, name)
    console.clear_notice()
    url = one_line(request["url"])
    fields = [
        text_field(_("Issuer"), request["issuer"]),
        text_field(_("Scopes"), listed(request["scopes"]) or _("the server's default")),
        text_field(_("Steps"), _("Copy this address with y or v, open it on any device and sign in. Then press p.")),
        text_field(_("Address"), url),
    ]
    title = _("Sign in to {name}").format(name=name)

    async def copy() -> None:
        await terminal.copy(page.app, url)
        console.say(_("Sent to your clipboard. If nothing arrived, v reveals it."))

    async def paste() -> None:
        hint = _("The browser ends at a page that does not load. Paste that page's whole address.")
        address = TextField(_("Address"), required=True, secret=True, hint=hint)

        async def submit() -> SourceAdded:
            return await console.call(console.api.finish_sign_in, name, address.value)

        done = await FormDialog(console, title, [address], _("Sign in"), submit, busy=_("Signing in…")).ask()
        page.finish(None)
        console.say(_("Signed in to {name}. {detail}").format(name=name, detail=done["detail"]), "news")

    keys = [
        Key("y", _("copy"), "", copy),
        Key("v", _("reveal"), "", lambda: terminal.reveal(page.app, url)),
        Key("p enter", _("paste the result"), "", paste),
    ]
    page = WidePageDialog(console, title, lambda width: field_lines(fields, width), keys)
    await page.ask()
