"""What one config permits: scopes, lists, switches and rules. Built anew for each config."""

import time
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from doorward.api.messages import Tier
from doorward.config.model import OPERATOR, ClientConfig, Config, ToolLists
from doorward.errors import Refusal
from doorward.gate.policy.rules import Rule, RuleSet
from doorward.gate.source import Operation
from doorward.times import Deadline

Key = tuple[int | str, ...]


class Barred(Refusal):
    """Refused by a key of the config, which `policy explain` names."""

    def __init__(self, message: str, *, code: str, key: Key, **details: object) -> None:
        super().__init__(message, code=code, **details)
        self.key = key


class Standing(NamedTuple):
    blocked_by: Key | None
    rules: RuleSet


class Policy:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._scopes = {**config.clients, OPERATOR: ClientConfig()}
        self._rules = [Rule(index, rule) for index, rule in enumerate(config.rules)]
        self._standings: dict[tuple[str, str, Operation, str], Standing] = {}

    def scope(self, client: str) -> ClientConfig:
        """Raises unless Doorward is on and this client may call at all."""
        if not self.config.server.enabled:
            message = "Doorward is switched off. The operator can run `doorward set enabled true`."
            raise Barred(message, code="disabled", key=("server", "enabled"))
        return self.known(client)

    def known(self, client: str) -> ClientConfig:
        scope = self._scopes.get(client)
        if scope is None:
            message = f"There is no client {client[:40]}. The operator can add it with `doorward client add`."
            raise Barred(message, code="unknown_client", key=("clients", client))
        if scope.revoked:
            raise Barred(f"The client {client} is revoked.", code="revoked", key=("clients", client, "revoked"))
        if has_expired(scope):
            raise Barred(f"The client {client} has expired.", code="client_expired", key=("clients", client, "expires"))
        return scope

    def standing(self, client: str, source: str, operation: Operation, tool: str) -> Standing:
        found = self._standings.get((client, source, operation, tool))
        if found is None:
            rules = RuleSet([rule for rule in self._rules if rule.concerns(client, source, operation, tool)])
            found = Standing(self._blocker(client, source, operation, tool), rules)
            self._standings[client, source, operation, tool] = found
        return found

    def check_switches(self, tier: Tier) -> None:
        if tier == "read":
            return
        if self.config.policy.read_only:
            message = "Doorward is read-only. The operator can run `doorward set read_only false --for 15m`."
            raise Barred(message, code="read_only", key=("policy", "read_only"))
        if tier != "write" and not self.config.policy.allow_dangerous:
            message = (
                f"Calls of the tier {tier} are off. The operator can run `doorward set allow_dangerous true --for 15m`."
            )
            raise Barred(message, code="dangerous_disabled", key=("policy", "allow_dangerous"))

    def challenge_seconds(self, client: str) -> float:
        return self._scopes[client].challenge_seconds or self.config.policy.challenge_seconds

    def _blocker(self, client: str, source: str, operation: Operation, tool: str) -> Key | None:
        scope, names = self._scopes[client], operation.aliases
        if not scope.may_use(source):
            return "clients", client, "sources"
        if operation.tier not in scope.tiers:
            return "clients", client, "tiers"
        if failed := _failed_list(self.config.policy, names, tool):
            return "policy", failed
        if bot := self.config.bots.get(source):
            if failed := _failed_list(bot, names, tool):
                return "bots", source, failed
        elif upstream := self.config.upstreams.get(source):
            own_names = names | {name.removeprefix(f"{source}__") for name in names}
            if failed := _failed_list(upstream, own_names, tool):
                return "upstreams", source, failed
        if failed := _failed_list(scope, names, tool):
            return "clients", client, failed
        return None


def has_expired(scope: ClientConfig) -> bool:
    return scope.expires is not None and _deadline_at(scope.expires).passed


@lru_cache(maxsize=1024)
def _deadline_at(moment: datetime) -> Deadline:
    """Kept from one config to the next, so that a clock set back lets no client in again."""
    return Deadline(moment.timestamp() - time.time())


def _failed_list(lists: ToolLists, names: frozenset[str], tool: str) -> str | None:
    """A blacklist can close a whole surface such as call_action; a whitelist opens only operations."""
    if lists.tools_whitelist and names.isdisjoint(lists.tools_whitelist):
        return "tools_whitelist"
    if tool in lists.tools_blacklist or not names.isdisjoint(lists.tools_blacklist):
        return "tools_blacklist"
    return None
