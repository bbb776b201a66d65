"""Cards, history rows and logs as large as a client, a chat or an upstream can make them."""

import time

END = "the very end"
TEXTS = {
    "500,000 newlines": "\n" * 500_000,
    "one line of 1 MB": "x" * 1_000_000,
    "1 MB of Chinese": "长" * 333_000,
    "1 MB of control characters": "a\x1b" * 500_000,
    "1 MB of combining marks": "\u0301" * 500_000,
}


def field(text, label="message", **more):
    return {"label": label, "text": text, "form": "text", **more}


def card(id="large", **given):
    return {
        "id": id, "revision": 1, "client": "ai", "transport": "http", "source": "main", "tool": "send_message",
        "tier": "write", "arguments": {}, "summary": "Send a message", "target": None, "fields": [], "warnings": [],
        "rows": [], "waiting": False, "approved_by": None, "needs_caller": False, "call_id": 1,
        "grantable": False, "created_at": time.time(), "expires_at": time.time() + 3600,
        **given,
    }  # fmt: skip


def batch_row(text):
    return {**card(fields=[field(text)]), "tool": "send_message"}


def queues():
    """Lists of cards by name. The first card of each ends with END."""
    control = TEXTS["1 MB of control characters"]
    secrets = [(at, at + 1) for at in range(0, 600_000, 6)]
    return {
        **{name: [card(fields=[field(f"{text} {END}")])] for name, text in TEXTS.items()},
        "a diff": [card(fields=[field("+a\n" * 300_000 + END, form="diff")])],
        "100,000 secrets": [card(fields=[field("pwd=1 " * 100_000 + END, secrets=secrets)])],
        "100,000 fields": [card(fields=[*(field("1", f"key{at}") for at in range(100_000)), field(END)])],
        "a large summary, warning and label": [card(summary=control, warnings=[control], fields=[field(END, control)])],
        "a batch of 50 large rows": [card(rows=[batch_row("\n" * 10_000 + END)] * 50)],
        "256 cards": [card(str(at), summary=control, fields=[field(f"{control} {END}")]) for at in range(256)],
    }


def show_cards(app, cards):
    """As if the daemon had sent them."""
    app.daemon.cards = cards
    app.main_screen._daemon_changed("pending")


def history_detail(row, arguments):
    return {"row": {**row, "arguments": {**arguments, "last": END}}, "steps": []}


def history_arguments():
    return {
        "newlines": {"text": TEXTS["500,000 newlines"]},
        "a long list": {"list": [1] * 200_000},
        "100,000 keys": {f"key{at}": 1 for at in range(100_000)},
    }


def log_tail():
    lines = [{"text": "a\x1b" * 1024, "level": "info"}] * 32
    return {"lines": [{"text": END, "level": "info"}, *lines], "truncated": False, "problem": None}
