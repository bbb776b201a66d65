"""A keyring that keeps its entries in the folder FREEZING_KEYRING, and hangs while that holds a file `frozen`."""

import os
import time
from pathlib import Path
from urllib.parse import quote

from keyring.backend import KeyringBackend

_LONGEST_FREEZE_SECONDS = 120


class Keyring(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        entry = _entry(username)
        return entry.read_text() if entry.exists() else None

    def set_password(self, service, username, password):
        _entry(username).write_text(password)

    def delete_password(self, service, username):
        _entry(username).unlink()


def _entry(name):
    folder = Path(os.environ["FREEZING_KEYRING"])
    if (folder / "frozen").exists():
        time.sleep(_LONGEST_FREEZE_SECONDS)
    return folder / quote(name, safe="")
