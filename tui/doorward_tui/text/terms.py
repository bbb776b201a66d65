"""The fixed words of the operator API, such as tiers, outcomes and states, as the operator reads them."""

from doorward.words import phrase, translate

TERMS = {
    # Tiers
    "read": phrase("read"),
    "write": phrase("write"),
    "dangerous": phrase("dangerous"),
    "exec": phrase("exec"),
    # Outcomes of a call
    "pending": phrase("pending"),
    "approved": phrase("approved"),
    "running": phrase("running"),
    "ok": phrase("ok"),
    "failed": phrase("failed"),
    "refused": phrase("refused"),
    "denied": phrase("denied"),
    "expired": phrase("expired"),
    "cancelled": phrase("cancelled"),
    "voided": phrase("voided"),
    "unknown": phrase("unknown"),
    # Kinds of row on the record
    "call": phrase("call"),
    "permission": phrase("permission"),
    "token": phrase("token"),
    "auth": phrase("auth"),
    "outage": phrase("outage"),
    "definition": phrase("definition"),
    "request": phrase("request"),
    "moderation": phrase("moderation"),
    "alert": phrase("alert"),
    "daemon": phrase("daemon"),
    # Kinds and states of a source
    "bot": phrase("bot"),
    "upstream": phrase("upstream"),
    "connecting": phrase("connecting"),
    "online": phrase("online"),
    "logged_out": phrase("logged out"),
    "down": phrase("down"),
    "needs_sign_in": phrase("needs sign-in"),
    "untrusted": phrase("untrusted"),
    # What a rule does
    "deny": phrase("deny"),
    "ask": phrase("ask"),
    "allow": phrase("allow"),
    # States of a client
    "active": phrase("active"),
    "revoked": phrase("revoked"),
    # States of an upstream's tool, and what else an upstream passes through
    "new": phrase("new"),
    "changed": phrase("changed"),
    "trusted": phrase("trusted"),
    "removed": phrase("removed"),
    "resources": phrase("resources"),
    "prompts": phrase("prompts"),
}


def term(value: str) -> str:
    """`term("logged_out")` is "logged out", in the operator's language. A value that is not listed stays as it is."""
    return translate(TERMS.get(value, value))
