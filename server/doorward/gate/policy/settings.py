"""The config in force. A loosening counts only once it is saved; a tightening counts at once."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy

from doorward.api.messages import SWITCHES, JsonObject, Switch
from doorward.config.file import ConfigFile, Edit
from doorward.config.model import Config, RuleConfig
from doorward.config.parse import parse_config
from doorward.errors import ConfigError, DoorwardError, InvalidInput, StorageError
from doorward.gate.policy.changes import Change, compare
from doorward.gate.policy.config_check import ConfigCheck
from doorward.signals import Signal
from doorward.times import Deadline

log = logging.getLogger(__name__)

Authorise = Callable[[], None]
LOOSE: dict[Switch, bool] = {"enabled": True, "read_only": False, "allow_dangerous": True}


def switch_edit(key: Switch, value: bool) -> Edit:
    return Edit(("server" if key == "enabled" else "policy", key), value)


def switch_value(config: Config, key: Switch) -> bool:
    return bool(getattr(config.server if key == "enabled" else config.policy, key))


class Settings:
    def __init__(self, file: ConfigFile, check: ConfigCheck | None = None) -> None:
        """Raises `ConfigError` for a faulty file; so may `check`."""
        self.file = file
        self.changes: Signal[Change] = Signal()
        self.unlocks: dict[Switch, Deadline] = {}
        self.problem: str | None = None
        self.check = check
        self._unsaved: list[Edit] = []
        self.values = file.read()
        self._lasting = self.config = self._parse_file(self.values, None)

    def edit(self, edits: Sequence[Edit], authorise: Authorise) -> None:
        """All or nothing. An unsaved tightening raises an error with the code `unsaved`, and stays in force."""
        values = _edited(self.values, edits)
        lasting = self._parse(values, self.config.rules)
        if compare(self._lasting, lasting).loosens:
            authorise()
            self._save_unsaved()
            self.file.save(edits, skip_missing=False)
        else:
            self._unsaved += edits
        self._adopt(values, lasting, "Set by the operator")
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
        if switch_value(self._lasting, key) != LOOSE[key]:
            authorise()
        self.unlocks[key] = Deadline(seconds)
        if switch_value(self._lasting, key) == LOOSE[key]:
            self.edit([switch_edit(key, not LOOSE[key])], authorise)
        else:
            self._adopt(self.values, self._lasting, "Unlocked for a time")

    def lock_down(self) -> None:
        self.set_switches({key: not LOOSE[key] for key in SWITCHES}, lambda: None)

    def reload(self, authorise: Authorise) -> None:
        values = _edited(self.file.read(), self._unsaved)
        lasting = self._parse_file(values, self.config.rules)
        if compare(self._lasting, lasting).loosens:
            authorise()
        self._adopt(values, lasting, "Reloaded", reloaded=True)
        self.save_again()

    def end_lapsed_unlocks(self) -> None:
        lapsed = [key for key, deadline in self.unlocks.items() if deadline.passed]
        for key in lapsed:
            del self.unlocks[key]
        if lapsed:
            self._adopt(self.values, self._lasting, "A timed unlock ended", lapse=True)

    def save_again(self) -> None:
        try:
            self._save_unsaved()
        except (ConfigError, StorageError) as error:
            if self.problem is None:
                log.error("A change is in force but not saved: %s", error)
            self.problem = f"{error} The change is in force, and saving is being retried; a restart would undo it."

    def _save_unsaved(self) -> None:
        if self._unsaved:
            self.file.save(self._unsaved, skip_missing=True)
        self._unsaved, self.problem = [], None

    def _parse_file(self, values: JsonObject, rules_in_force: Sequence[RuleConfig] | None) -> Config:
        try:
            return self._parse(values, rules_in_force)
        except ConfigError as error:
            raise ConfigError("config.toml: " + error.message.replace("\n", "\n  ")) from None

    def _parse(self, values: JsonObject, rules_in_force: Sequence[RuleConfig] | None) -> Config:
        config = parse_config(values)
        if self.check:
            self.check(config, rules_in_force)
        return config

    def _adopt(
        self, values: JsonObject, lasting: Config, cause: str, *, lapse: bool = False, reloaded: bool = False
    ) -> None:
        old = self.config
        self.values, self._lasting, self.config = values, lasting, lasting
        if self.unlocks:
            self.config = parse_config(_edited(values, [switch_edit(key, LOOSE[key]) for key in self.unlocks]))
        change = compare(old, self.config)
        change.cause, change.lapse, change.reloaded = cause, lapse, reloaded
        self.changes.emit(change)


def _edited(values: JsonObject, edits: Sequence[Edit]) -> JsonObject:
    values = deepcopy(values)
    try:
        for edit in deepcopy(edits):
            edit.apply(values)
    except (TypeError, AttributeError):
        parse_config(values)  # names the key that should have been a table or a list
        raise InvalidInput("That change does not fit config.toml.") from None
    return values
