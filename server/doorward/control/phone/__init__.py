"""Lets a named operator decide pending calls from a phone, through a bot's private chat or through ntfy.

`phones.py` keeps one conversation for each `[operators.NAME]`. It sends cards (`cards.py`) with their codes
(`codes.py`, `tickets.py`), in a fair order (`send_order.py`), over a channel (`bot_chat.py`, `ntfy.py`), and acts on
the replies (`commands.py`, `replies.py`). It decides through the same `Decisions` as the console, and checks nothing
about a call itself. That no client can read or write in an operator's chat is the policy's job: see `ChatScope`.
"""
