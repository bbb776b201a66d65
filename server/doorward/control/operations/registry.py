"""The table of operations, and the decorator that is the only way into it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from doorward.config.parse import key_name
from doorward.control.auth import Needs
from doorward.errors import InvalidInput

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class DeclaredOperation:
    function: Callable[..., Any]
    needs: Needs

    def read_arguments(self, body: bytes) -> dict[str, Any]:
        try:
            return dict(self._request_model.model_validate_json(body or b"{}"))
        except ValidationError as error:
            faults = (f"{key_name(fault['loc']) or 'request'}: {fault['msg']}" for fault in error.errors()[:5])
            raise InvalidInput("; ".join(faults) + ".") from None

    @cached_property
    def _request_model(self) -> type[BaseModel]:
        """Built at first use, since building all of them would slow the daemon's start."""
        hints = get_type_hints(self.function)
        _daemon, _actor, *parameters = inspect.signature(self.function).parameters.values()
        fields: dict[str, Any] = {}
        for parameter in parameters:
            is_required = parameter.default is parameter.empty
            fields[parameter.name] = hints[parameter.name], ... if is_required else parameter.default
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(self.function.__name__, __config__=config, **fields)


OPERATIONS: dict[str, DeclaredOperation] = {}


def operation(needs: Needs) -> Callable[[Function], Function]:
    """Serves a function under its own name. `needs` has no default, so that none is left open by an oversight."""
    if not isinstance(needs, Needs):
        raise TypeError("Say what the operation needs, as in @operation(Needs.PASSPHRASE).")

    def register(function: Function) -> Function:
        if function.__name__ in OPERATIONS:
            raise TypeError(f"There is already an operation named {function.__name__}.")
        OPERATIONS[function.__name__] = DeclaredOperation(function, needs)
        return function

    return register
