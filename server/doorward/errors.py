"""Every error that Doorward raises on purpose. A message names the cause and, where there is one, the remedy."""

import os
from collections.abc import Iterable
from typing import Any

from doorward.words import Phrase, phrase

# The end of an `unsaved` error, which a command has to correct if the daemon ends with it.
LOST_AT_A_RESTART = phrase("The change is in force, and saving is being retried; a restart would undo it.")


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


# The system words these in English, whatever the reader's language.
_SYSTEM_CAUSES = {
    str(cause): cause
    for cause in (
        phrase("Address already in use"),
        phrase("Connection refused"),
        phrase("Connection reset by peer"),
        phrase("Connection timed out"),
        phrase("Disk quota exceeded"),
        phrase("File exists"),
        phrase("Is a directory"),
        phrase("Network is unreachable"),
        phrase("No route to host"),
        phrase("No space left on device"),
        phrase("No such file or directory"),
        phrase("Not a directory"),
        phrase("Operation not permitted"),
        phrase("Permission denied"),
        phrase("Read-only file system"),
    )
}


def cause_of(error: BaseException) -> str:
    """An error's own words, for a phrase's `{cause}`. They are a phrase too, if they can be translated."""
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        english = os.strerror(error.errno)
        return _SYSTEM_CAUSES.get(english, english)
    if error.args and isinstance(error.args[0], Phrase):
        return error.args[0]
    return str(error)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    from difflib import get_close_matches  # imported late: every command loads this module

    close = get_close_matches(word[:100], sorted(choices), n=1)
    return phrase(" Did you mean {name}?", name=close[0]) if close else ""
