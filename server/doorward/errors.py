"""Every error that Doorward raises on purpose. A message names the cause and, where there is one, the remedy."""

from collections.abc import Iterable
from typing import Any

from doorward.words import phrase


class DoorwardError(Exception):
    """`code` is stable, for programs; `details` are further fields for the reply."""

    code = "failed"

    def __init__(self, message: str, *, code: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
        if code is not None:
            self.code = code


class InvalidInput(DoorwardError):
    """The operator asked for something that cannot be meant."""

    code = "invalid_input"


class NotFound(DoorwardError):
    code = "not_found"


class ConfigError(DoorwardError):
    code = "config"


class StorageError(DoorwardError):
    """A file in the data folder cannot be read or written."""

    code = "storage"


class RecordError(StorageError):
    code = "record_unavailable"


class KeyringError(DoorwardError):
    code = "keyring"


class DaemonUnavailable(DoorwardError):
    code = "daemon_unavailable"


class PassphraseRequired(DoorwardError):
    code = "passphrase_required"


class Refusal(DoorwardError):
    """The call was not sent."""

    code = "refused"


class InvalidArguments(Refusal):
    code = "invalid_arguments"


class CallFailed(DoorwardError):
    """The call is known not to have taken effect."""

    code = "call_failed"


class OutcomeUnknown(DoorwardError):
    """The call was sent and may have taken effect."""

    code = "outcome_unknown"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    from difflib import get_close_matches  # imported late: every command loads this module

    close = get_close_matches(word[:100], sorted(choices), n=1)
    return phrase(" Did you mean {name}?", name=close[0]) if close else ""
