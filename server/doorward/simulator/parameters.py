"""An action's parameters, read as leniently or as strictly as the imitated implementation reads them."""

import re
from typing import Any

from doorward.errors import InvalidArguments
from doorward.simulator.profiles import ImplementationProfile, Json


class ActionParameters:
    def __init__(self, given: Json, profile: ImplementationProfile) -> None:
        self.given = given
        self._typing = profile.typing
        self._numbers_are_text = profile.protocol == 12

    def number(self, name: str, default: int | None = None) -> int:
        value = self.given.get(name, default)
        if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,30}", value):
            return int(value)
        if type(value) is int and not self._numbers_are_text:
            return value
        if self._typing == "coerced":
            return 0
        raise self._invalid(name)

    def text(self, name: str, default: str | None = None) -> str:
        value = self.given.get(name, default)
        if isinstance(value, str):
            return value
        if self._typing == "javascript" and type(value) is int:
            return f"{float(value):.0f}"  # every number is a double, so a long id is rounded
        if self._typing == "coerced":
            return "" if value is None else str(value)
        raise self._invalid(name)

    def switch(self, name: str, default: bool) -> bool:
        value: Any = self.given.get(name, default)
        if isinstance(value, bool):
            return value
        if self._typing == "javascript":
            return bool(value != "false")
        if self._typing == "coerced" or value in ("true", "false"):
            return str(value).lower() in ("true", "yes", "1")
        raise self._invalid(name)

    def _invalid(self, name: str) -> InvalidArguments:
        if name in self.given:
            return InvalidArguments(f"$.{name} has the wrong type")
        return InvalidArguments(f"$.{name} missing required value")
