"""Restores a backup. All the work is done in a folder aside, whose files move into place only at the end."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypedDict, cast

from doorward.api.messages import ClientScope, Rule
from doorward.audit import Record
from doorward.audit.verification import verify_copy
from doorward.backup.archive import Manifest, extract_archive
from doorward.backup.contents import CONFIG
from doorward.config.file import ConfigFile, Edit
from doorward.credentials import Keyring, TokenStore
from doorward.errors import InvalidInput, RecordError, StorageError
from doorward.gate.policy.settings import Settings, operator_removal
from doorward.paths import Paths, sync_folder
from doorward.stored import StoredFile
from doorward.times import iso_time
from doorward.words import phrase

_ASIDE = ".restoring"
# A file system's own, what an earlier command may leave, and what a killed restore does.
_NOT_DATA = ("lost+found", "daemon.lock", _ASIDE)


class ArchivedClient(TypedDict):
    scope: ClientScope
    fingerprints: list[str]  # of the tokens that would work again


class BackupListing(TypedDict):
    """Who and what had a say when the backup was made."""

    created_at: float
    version: str
    entries: int
    head: str
    has_passphrase: bool
    clients: dict[str, ArchivedClient]  # without those that were revoked by then
    operators: dict[str, str]  # with where each is reached
    rules: dict[int, Rule]  # the allow rules, by their number among all rules
    commands: dict[str, list[str]]  # by upstream: what the daemon will start


class Revival(NamedTuple):
    """What the operator has confirmed."""

    clients: Collection[str]
    operators: Collection[str]
    rules: Collection[int]


class UnpackedBackup:
    """A backup that has passed every check, and is locked down already."""

    def __init__(self, paths: Paths, aside: Paths, manifest: Manifest, entries: int) -> None:
        self._paths = paths
        self._aside = aside
        self._settings = Settings(ConfigFile(aside.config))
        self._settings.lock_down()
        self._tokens = TokenStore(aside.tokens, Keyring(aside.root))
        self._check_tokens_are_saved()
        self.listing = self._list(manifest, entries)

    def install(self, revival: Revival) -> None:
        self._drop_all_but(revival)
        self._record_restore(revival)
        self._move_into_place()

    def _list(self, manifest: Manifest, entries: int) -> BackupListing:
        config = self._settings.config
        clients: dict[str, ArchivedClient] = {}
        for name, client in config.clients.items():
            if not client.revoked:
                scope = cast(ClientScope, client.model_dump(mode="json", exclude_defaults=True))
                tokens = [token for token in self._tokens.of(name) if not self._tokens.has_ended(token)]
                clients[name] = {"scope": scope, "fingerprints": [token.fingerprint for token in tokens]}
        return {
            "created_at": manifest.created_at,
            "version": manifest.version,
            "entries": entries,
            "head": manifest.head,
            "has_passphrase": self._aside.passphrase.exists(),
            "clients": clients,
            "operators": {name: each.ntfy or f"{each.bot}:{each.user_id}" for name, each in config.operators.items()},
            "rules": {
                number: cast(Rule, rule.model_dump(mode="json", exclude_defaults=True))
                for number, rule in enumerate(config.rules, 1)
                if rule.then == "allow"
            },
            "commands": {
                name: [upstream.command, *(each if isinstance(each, str) else "[secret]" for each in upstream.args)]
                for name, upstream in config.upstreams.items()
                if upstream.command
            },
        }

    def _drop_all_but(self, revival: Revival) -> None:
        listing, written_rules = self.listing, self._settings.values.get("rules", [])
        kept_rules = [written_rules[number - 1] for number in revival.rules]
        edits = [Edit(("clients", name, "revoked"), True) for name in listing["clients"] if name not in revival.clients]
        for name in listing["operators"]:
            if name not in revival.operators:
                edits += operator_removal(self._settings.config, name)
        for number in listing["rules"]:
            if written_rules[number - 1] not in kept_rules:  # an edit removes every rule that reads the same
                edits.append(Edit(("rules",), written_rules[number - 1], "remove"))
        if edits:
            self._settings.edit(edits, lambda: None)

        # The tokens and topics go too, so that giving a name its access again does not revive a leaked one.
        for name in self._settings.config.clients:
            for token in self._tokens.of(name):
                token.in_keyring &= name in revival.clients  # the copy may be another installation's, so it stays
        self._tokens.remove(lambda token: token.client not in revival.clients)
        self._check_tokens_are_saved()
        topics_file = StoredFile(self._aside.ntfy_topics, dict[str, Any])
        topics = topics_file.read()
        if topics:
            topics_file.write({name: each for name, each in topics.items() if name in revival.operators})

    def _check_tokens_are_saved(self) -> None:
        if self._tokens.problem:
            raise StorageError(self._tokens.problem)

    def _record_restore(self, revival: Revival) -> None:
        """Opening the record also ends the calls that were pending."""
        summary = phrase(
            "Restored from a backup of {time}, and locked down. What happened since is not on this record",
            time=iso_time(self.listing["created_at"]),
        )
        revived = {kind: sorted(names) for kind, names in revival._asdict().items()}
        record = Record(self._aside.record)
        try:
            record.add_event("daemon", summary, details={"head": self.listing["head"], "revived": revived})
        finally:
            record.close()

    def _move_into_place(self) -> None:
        """The config goes last. If this is killed before, no client, operator or rule exists in the folder."""
        _check_is_empty(self._paths)
        names = sorted((path.name for path in self._aside.root.iterdir()), key=lambda name: name == CONFIG)
        try:
            for name in names:
                (self._aside.root / name).rename(self._paths.root / name)
            sync_folder(self._paths.root)
        except BaseException:
            for name in reversed(names):
                if not (self._aside.root / name).exists():
                    (self._paths.root / name).rename(self._aside.root / name)
            raise


@contextmanager
def unpacked_backup(paths: Paths, archive: Path, against: str | None) -> Iterator[UnpackedBackup]:
    """Unless the block calls `install`, the data folder is as empty afterwards as it was."""
    _check_is_empty(paths)
    aside = Paths(paths.root / _ASIDE)
    shutil.rmtree(paths.root / _ASIDE, ignore_errors=True)
    (paths.root / _ASIDE).mkdir(mode=0o700)
    try:
        manifest = extract_archive(archive, aside.root)
        found = verify_copy(aside.record, [manifest.head, *filter(None, [against])])
        if found["fault"]:
            raise RecordError(phrase("Nothing was restored: the record fails its check. {fault}", fault=found["fault"]))
        yield UnpackedBackup(paths, aside, manifest, found["entries"])
    finally:
        shutil.rmtree(aside.root)


def inspected_backup(archive: Path, against: str | None) -> BackupListing:
    """Every check of a restore, with no data folder."""
    with TemporaryDirectory() as folder, unpacked_backup(Paths(folder), archive, against) as unpacked:
        return unpacked.listing


def _check_is_empty(paths: Paths) -> None:
    found = sorted(path.name for path in paths.root.iterdir() if path.name not in _NOT_DATA)
    if found:
        raise InvalidInput(
            phrase(
                "{folder} is not empty: it holds {name}. Move the folder away, or name a new one with --data-dir.",
                folder=str(paths.root),
                name=found[0],
            )
        )
