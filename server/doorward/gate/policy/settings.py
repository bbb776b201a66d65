"""The config in force. A loosening counts only once it is saved; a tightening counts at once, and stays.

There are three layers: what config.toml holds, then the tightenings that could not be saved there, and then the timed
unlocks, which are in memory only. The first two together are the lasting config.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from doorward.api.messages import SWITCHES, JsonObject, Switch
from doorward.config.file import ConfigFile, Edit
from doorward.config.model import Config, RuleConfig
from doorward.config.parse import parse_config
from doorward.config.unsaved import UnsavedChanges
from doorward.errors import LOST_AT_A_RESTART, ConfigError, DoorwardError, InvalidInput, StorageError
from doorward.gate.policy.changes import Change, compare
from doorward.gate.policy.chats import is_among
from doorward.gate.policy.config_check import ConfigCheck
from doorward.signals import Signal
from doorward.times import Deadline
from doorward.words import joined, phrase
from doorward.worker_thread import WorkerThread

log = logging.getLogger(__name__)

T = TypeVar("T")
_CONFIG_THREAD = WorkerThread("config")

Authorise = Callable[[], None]  # raises unless whoever acts may loosen
LOOSE: dict[Switch, bool] = {"enabled": True, "read_only": False, "allow_dangerous": True}


def switch_edit(key: Switch, value: bool) -> Edit:
    return Edit(("server" if key == "enabled" else "policy", key), value)


def operator_removal(config: Config, name: str) -> list[Edit]:
    """Their private chat still holds their cards, so it stays closed to clients."""
    operator = config.operators[name]
    edits = [Edit(("operators", name), None)]
    if operator.bot:
        edits.append(Edit(("bots", operator.bot, "former_operators"), operator.user_id, "add"))
    return edits


def switch_value(config: Config, key: Switch) -> bool:
    return bool(getattr(config.server if key == "enabled" else config.policy, key))


class ParsedConfig(NamedTuple):
    values: JsonObject  # as in config.toml; never changed in place
    config: Config

    def edited(self, edits: Sequence[Edit]) -> "ParsedConfig":
        """Only the tables that the edits touch are parsed again, so a switch is quick in any config."""
        values = _edited(self.values, edits)
        untouched = {key: getattr(self.config, key) for key in values if values[key] is self.values.get(key)}
        if "rules" not in untouched and isinstance(values.get("rules"), list):
            parsed = dict(zip(map(id, self.values.get("rules", ())), self.config.rules, strict=True))
            untouched["rules"] = [parsed.get(id(written), written) for written in values["rules"]]
        return ParsedConfig(values, parse_config(values | untouched))


class Settings:
    def __init__(self, file: ConfigFile, check: ConfigCheck | None = None) -> None:
        """Raises `ConfigError` for a faulty file."""
        self.file = file
        self.check = check
        self.changes: Signal[Change] = Signal()
        self.unlocks: dict[Switch, Deadline] = {}
        self.problem: str | None = None
        self._unsaved = UnsavedChanges(file.path.parent)
        self._lasting = self._parse_file(file.read(), None)
        self._restore_unsaved()
        self.config = self._lasting.config

    @property
    def values(self) -> JsonObject:
        return self._lasting.values

    def edit(self, edits: Sequence[Edit], authorise: Authorise) -> None:
        """All or nothing. An unsaved tightening raises an error with the code `unsaved`, and stays in force."""
        self._commit(edits, self._checked(edits, self.config.rules), authorise)

    async def edit_rules(self, edits: Sequence[Edit], authorise: Authorise) -> None:
        """As `edit`, for changes that take long to check in a large config."""
        before = self._lasting
        lasting = await self.in_thread(partial(self.try_edits, edits))
        if self._lasting is not before:  # another change came meanwhile, and must not be undone
            lasting = self.try_edits(edits)
        self._commit(edits, lasting, authorise)

    def _commit(self, edits: Sequence[Edit], lasting: ParsedConfig, authorise: Authorise) -> None:
        if compare(self._lasting.config, lasting.config).loosens:
            authorise()
            self._unsaved.save_into(self.file)  # first, or they would be saved over this change
            self.file.save(edits, skip_missing=False)
        else:
            self._unsaved.add(edits)
        self._adopt(lasting, phrase("Set by the operator"))
        self.save_again()
        if self.problem:
            raise DoorwardError(self.problem, code="unsaved")

    def set_switches(self, switches: dict[Switch, bool], authorise: Authorise) -> None:
        for key, value in switches.items():
            if value != LOOSE[key]:
                self.unlocks.pop(key, None)
        self.edit([switch_edit(key, value) for key, value in switches.items()], authorise)
        for key in switches:  # a lasting loosening replaces a timed one, but only once it is saved
            self.unlocks.pop(key, None)

    def unlock(self, key: Switch, seconds: float, authorise: Authorise) -> None:
        """Loosens a switch for a time, in memory only, and leaves it tight in the file."""
        if switch_value(self._lasting.config, key) == LOOSE[key]:
            self.unlocks[key] = Deadline(seconds)
            self.edit([switch_edit(key, not LOOSE[key])], authorise)
        else:
            authorise()
            self.unlocks[key] = Deadline(seconds)
            self._adopt(self._lasting, phrase("Unlocked for a time"))

    def lock_down(self) -> None:
        self.set_switches({key: not LOOSE[key] for key in SWITCHES}, lambda: None)

    async def reload(self, authorise: Authorise) -> None:
        before = self._lasting
        lasting = await self.in_thread(self._read_again)
        if self._lasting is not before:  # a change came meanwhile, such as a lockdown, and must not be undone
            lasting = self._read_again()
        if compare(self._lasting.config, lasting.config).loosens:
            authorise()
        self._adopt(lasting, phrase("Reloaded"), reloaded=True)
        self.save_again()

    def _read_again(self) -> ParsedConfig:
        # The unsaved edits are taken first: one that is saved in between is then in both, and not in neither.
        unsaved = list(self._unsaved.edits)
        values = self.file.read()
        lasting = self._parse_file(_edited(values, _no_wider(unsaved, values)), self.config.rules)
        compare(self._lasting.config, lasting.config)  # fills the rules' caches, which is most of its work
        return lasting

    def try_edits(self, edits: Sequence[Edit]) -> ParsedConfig:
        """What they would give, checked as `edit` checks it. Nothing changes, so it may run `in_thread`."""
        return self._checked(edits, self.config.rules)

    def try_values(self, values: JsonObject) -> ParsedConfig:
        """The same for a whole config."""
        config = parse_config(values)
        if self.check:
            self.check(config, self.config.rules)
        return ParsedConfig(values, config)

    async def in_thread(self, job: Callable[[], T]) -> T:
        """Parsing and checking a large config takes too long for the event loop."""
        return await _CONFIG_THREAD.run("operator", job)

    def end_lapsed_unlocks(self) -> None:
        lapsed = [key for key, deadline in self.unlocks.items() if deadline.passed]
        for key in lapsed:
            del self.unlocks[key]
        if lapsed:
            self._adopt(self._lasting, phrase("A timed unlock ended"), lapse=True)

    def save_again(self) -> None:
        if self.problem:  # config.toml may have been narrowed by hand since the first try
            with suppress(ConfigError, StorageError):
                values = self.file.read()
                self._unsaved.changes = [_no_wider(change, values) for change in self._unsaved.changes]
        try:
            self._unsaved.save_into(self.file)
        except (ConfigError, StorageError) as error:
            if self.problem is None:
                log.error("A change is in force but not saved: %s", error)
            if self._unsaved.outlive_a_restart or not self._unsaved.changes:
                effect = phrase("The change is in force, also after a restart, and saving is being retried.")
            else:
                effect = LOST_AT_A_RESTART
            self.problem = joined(" ", [error.message, effect])
        else:
            self.problem = None

    def _restore_unsaved(self) -> None:
        """config.toml may have been edited since. A change may then tighten it further, but never loosen it."""
        changes, self._unsaved.changes = self._unsaved.changes, []
        for change in changes:
            edits = _no_wider(change, self._lasting.values)
            if not self._restore(edits):
                # What still fits is kept, such as the other keys of a narrowed scope.
                for edit in edits:
                    if not self._restore([edit]):
                        log.warning("An unsaved change of %s no longer tightens config.toml", ".".join(edit.path))
        self.save_again()

    def _restore(self, edits: list[Edit]) -> bool:
        try:
            lasting = self._checked(edits, None)
        except (ConfigError, InvalidInput):
            return False
        if compare(self._lasting.config, lasting.config).loosens:
            return False
        self._lasting = lasting
        self._unsaved.add(edits)
        return True

    def _checked(self, edits: Sequence[Edit], rules_in_force: Sequence[RuleConfig] | None) -> ParsedConfig:
        lasting = self._lasting.edited(edits)
        # A switch or a revocation cannot make a name or a rule wrong, and must never wait for that check.
        if self.check and not all(edit.path[-1] in (*SWITCHES, "revoked") and edit.is_switch for edit in edits):
            self.check(lasting.config, rules_in_force)
        return lasting

    def _parse_file(self, values: JsonObject, rules_in_force: Sequence[RuleConfig] | None) -> ParsedConfig:
        try:
            config = parse_config(values)
            if self.check:
                self.check(config, rules_in_force)
        except ConfigError as error:
            raise ConfigError(phrase("config.toml: {faults}", faults=error.message)) from None
        return ParsedConfig(values, config)

    def _adopt(self, lasting: ParsedConfig, cause: str, *, lapse: bool = False, reloaded: bool = False) -> None:
        old = self.config
        self._lasting, self.config = lasting, lasting.config
        if self.unlocks:
            self.config = lasting.edited([switch_edit(key, LOOSE[key]) for key in self.unlocks]).config
        change = compare(old, self.config)
        change.cause, change.lapse, change.reloaded = cause, lapse, reloaded
        self.changes.emit(change)


def _edited(values: JsonObject, edits: Sequence[Edit]) -> JsonObject:
    try:
        for edit in edits:
            values = edit.applied_to(values) or values
    except (TypeError, AttributeError):
        parse_config(values)  # names the key that should have been a table or a list
        raise InvalidInput(phrase("That change does not fit config.toml.")) from None
    return values


def _no_wider(edits: Sequence[Edit], values: JsonObject) -> list[Edit]:
    return [_narrowed(edit, values) for edit in edits]


def _narrowed(edit: Edit, values: JsonObject) -> Edit:
    """An edit that sets a list of a scope, cut down to what the list in `values` permits too."""
    present = edit.value_in(values)
    if isinstance(present, str):
        present = [present]
    if edit.how != "set" or not isinstance(edit.value, list) or not isinstance(present, list):
        return edit
    if edit.path[-1] == "tools_blacklist":
        return edit._replace(value=list(dict.fromkeys([*present, *edit.value])))
    if edit.path[-1] == "chats":
        in_both = [chat for chat in (*edit.value, *present) if is_among(chat, present) and is_among(chat, edit.value)]
        return edit._replace(value=list(dict.fromkeys(in_both)))
    in_both = [item for item in edit.value if item in present]
    if edit.path[-1] == "tools_whitelist":  # an empty one would permit every tool
        return edit._replace(value=in_both or present or edit.value)
    if edit.path[-1] in ("sources", "tiers", "extras"):
        return edit._replace(value=in_both)
    return edit
