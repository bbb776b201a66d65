"""What the commands and the console both say of what a client read before it asked."""

from doorward.api.messages import Card
from doorward.words import _, ngettext
from doorward_tui.text.wording import chat_label, duration_text, listed


def other_chats_read(card: Card) -> str | None:
    """Worth a warning, since the call may carry one chat's words into another."""
    reads = card.get("recent_reads")
    if not reads or not reads["other_chats"]:
        return None
    count = reads["other_chat_count"]
    sentence = ngettext(
        "In the {time} before, it read another chat: {chats}",
        "In the {time} before, it read {count} other chats: {chats}",
        count,
    )
    if count == reads["private_chat_count"] == 1:
        sentence = _("In the {time} before, it read a private chat: {chats}")
    chats = _first_of([chat_label(chat, reads["names"]) for chat in reads["other_chats"]], count)
    return sentence.format(time=duration_text(reads["seconds"]), count=count, chats=chats)


def ordinary_reads(card: Card) -> list[str]:
    reads = card.get("recent_reads")
    if not reads:
        return []
    time = duration_text(reads["seconds"])
    files = _first_of(reads["files"], reads["file_count"])
    if reads["own_chat"] and reads["files"]:
        return [_("In the {time} before, it read this chat, and: {files}").format(time=time, files=files)]
    if reads["own_chat"]:
        return [_("In the {time} before, it read this chat.").format(time=time)]
    if reads["files"]:
        return [_("In the {time} before, it read: {files}").format(time=time, files=files)]
    return []


def _first_of(shown: list[str], count: int) -> str:
    if count == len(shown):
        return listed(shown)
    return _("{some} and {count} more").format(some=listed(shown), count=count - len(shown))
