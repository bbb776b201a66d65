"""Finds and keeps the secrets of bots, upstreams and alerts, and makes each known to the redactor."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from doorward.config.model import Config, Secret, SecretReference
from doorward.credentials.keyring import Keyring
from doorward.errors import ConfigError, KeyringError, cause_of
from doorward.paths import Paths, write_private
from doorward.redaction import Redactor
from doorward.words import phrase

_KEPT = ".kept"  # tells Doorward's own files from those that the operator put beside them


class KeptSecret(NamedTuple):
    reference: dict[str, str]  # for config.toml
    place: str  # for the operator


class Secrets:
    def __init__(self, paths: Paths, redactor: Redactor, keyring: Keyring, config: Callable[[], Config]) -> None:
        self._paths = paths
        self._redactor = redactor
        self._keyring = keyring
        self._config = config

    async def resolve(self, secret: Secret) -> str:
        """Raises a `DoorwardError` that says what is missing."""
        value = (secret if isinstance(secret, str) else await self._fetch(secret)).strip()
        self._redactor.add_secret(value)
        return value

    async def keep(self, name: str, value: str) -> KeptSecret:
        """In the keyring, or where there is none, in a 0600 file."""
        self._redactor.add_secret(value)
        if self._config().server.secrets == "keyring":
            with suppress(KeyringError):
                entry = self._keyring.entry(name)
                await self._keyring.set(entry, value)
                return KeptSecret({"keyring": entry}, phrase("the keyring"))
        path = self._paths.secrets / (quote(name, safe="") + _KEPT)
        write_private(path, value + "\n")
        return KeptSecret({"file": str(path.relative_to(self._paths.root))}, str(path))

    async def discard(self, secret: Secret | None) -> None:
        """Removes only what `keep` stored, and the config no longer names."""
        if not isinstance(secret, SecretReference) or secret.model_dump_json() in self._config().model_dump_json():
            return
        if secret.keyring and secret.keyring.endswith(self._keyring.entry("")):
            await self._keyring.discard(secret.keyring)
            return
        path = self._paths.root / (secret.file or "")
        if path.parent == self._paths.secrets and path.suffix == _KEPT:
            with suppress(OSError):
                path.unlink()

    async def _fetch(self, secret: SecretReference) -> str:
        variable, entry = secret.env, secret.keyring
        if variable:
            if not os.environ.get(variable):
                raise ConfigError(
                    phrase(
                        "The daemon has no environment variable {variable}. Set it and restart the daemon.",
                        variable=variable,
                    )
                )
            return os.environ[variable]
        if entry:
            found = await self._keyring.get(entry)
            if found is None:
                raise KeyringError(
                    phrase("The keyring has no entry {entry} for the service doorward.", entry=repr(entry))
                )
            return found
        # Variables are expanded for systemd's $CREDENTIALS_DIRECTORY.
        path = self._paths.root / Path(os.path.expandvars(secret.file or "")).expanduser()
        try:
            return path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ConfigError(
                phrase("Cannot read the secret in {path}: {cause}.", path=str(path), cause=cause_of(error))
            ) from error
        except UnicodeDecodeError:
            raise ConfigError(phrase("The secret in {path} is not UTF-8 text.", path=str(path))) from None
