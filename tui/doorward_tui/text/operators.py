"""How the commands and the console speak of operators: how each is reached, and where one decided."""

from doorward.api.messages import HistoryStep, OperatorContact, OperatorInfo
from doorward.words import _
from doorward_tui.text.terms import term
from doorward_tui.text.wording import listed


def route_text(operator: OperatorInfo) -> str:
    if operator["ntfy"]:
        return operator["ntfy"]
    return _("{account} on {bot}").format(account=operator["user_id"], bot=operator["bot"])


def reach_text(operator: OperatorInfo) -> str:
    """What they may decide."""
    tiers = listed([term(tier) for tier in operator["tiers"]])
    if operator["chats"] is None:
        return tiers
    return _("{tiers} in {chats}").format(tiers=tiers, chats=listed(operator["chats"]) or _("no chat"))


def decision_place(step: HistoryStep) -> str | None:
    """Where the person was who decided in this step of the record."""
    facts = step.get("facts", {})
    if "phone" in facts:
        return _("through ntfy") if facts["phone"] == "ntfy" else _("in the bot's chat")
    if "unix_user" not in facts:
        return None
    if "ssh_address" in facts:
        return _("as {user}, over SSH from {address}").format(user=facts["unix_user"], address=facts["ssh_address"])
    return _("as {user}").format(user=facts["unix_user"])


def contact_lines(contact: OperatorContact) -> list[str]:
    """What to do on the phone."""
    lines = [_("A test message was sent.")] if contact["was_tested"] else []
    if contact["subscribe_url"]:
        lines.append(_("Subscribe to this topic in the ntfy app. Keep it secret: whoever reads it can decide."))
        lines.append(contact["subscribe_url"])
    else:
        lines.append(_("Reply `list` in that private chat to try it. The chat is closed to every client."))
    return lines
