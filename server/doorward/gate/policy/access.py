"""What one config permits: switches, scopes, tool lists, chats and rules."""

import time
from datetime import datetime
from functools import lru_cache

from doorward.api.messages import Tier
from doorward.config.model import OPERATOR, ClientConfig, Config, RuleConfig, ToolLists
from doorward.errors import Refusal
from doorward.gate.policy.changes import have_same_rules
from doorward.gate.policy.chats import ChatScope, closes_chats
from doorward.gate.policy.risky_tiers import why_allow_cannot_cover
from doorward.gate.policy.rules import RuleBook, RuleSet
from doorward.gate.source import Operation
from doorward.times import Deadline
from doorward.words import phrase

ConfigKey = tuple[int | str, ...]

SHORT_CHALLENGE_SECONDS = 120  # for token mode, and for a call that runs only while its caller waits
# For a tier's name inside a phrase.
TIER_WORDS = {
    "read": phrase("read"),
    "write": phrase("write"),
    "dangerous": phrase("dangerous"),
    "exec": phrase("exec"),
}


class PolicyRefusal(Refusal):
    """Refused by a key of the config, which `policy explain` names."""

    def __init__(self, message: str, *, code: str, key: ConfigKey, **details: object) -> None:
        super().__init__(message, code=code, **details)
        self.key = key


class Policy:
    """Its answers never change, so they are remembered. A new config gets a new policy."""

    def __init__(self, config: Config, rule_book: RuleBook | None = None) -> None:
        self.config = config
        self.rule_book = rule_book or RuleBook(config.rules)
        self._scopes = {**config.clients, OPERATOR: ClientConfig()}
        self._rule_sets: dict[tuple[str, str, Operation, str], RuleSet] = {}
        self._chat_scopes: dict[tuple[str, str], ChatScope | None] = {}

    def with_config(self, config: Config) -> "Policy":
        """Keeps the index of the rules, if they have not changed."""
        return Policy(config, self.rule_book if have_same_rules(self.config, config) else None)

    def scope(self, client: str) -> ClientConfig:
        """Raises unless Doorward is on and this client may call at all."""
        self.check_is_on()
        return self.known(client)

    def check_is_on(self) -> None:
        if not self.config.server.enabled:
            message = phrase("Doorward is switched off. The operator can run `doorward set enabled true`.")
            raise PolicyRefusal(message, code="disabled", key=("server", "enabled"))

    def known(self, client: str) -> ClientConfig:
        """Raises unless this client exists, and is neither revoked nor expired."""
        scope = self._scopes.get(client)
        if scope is None:
            message = phrase(
                "There is no client {client}. The operator can add it with `doorward client add`.", client=client[:40]
            )
            raise PolicyRefusal(message, code="unknown_client", key=("clients", client))
        if scope.revoked:
            message = phrase("The client {client} is revoked.", client=client)
            raise PolicyRefusal(message, code="revoked", key=("clients", client, "revoked"))
        if has_expired(scope):
            message = phrase("The client {client} has expired.", client=client)
            raise PolicyRefusal(message, code="client_expired", key=("clients", client, "expires"))
        return scope

    def check_switches(self, tier: Tier) -> None:
        if tier == "read":
            return
        if self.config.policy.read_only:
            message = phrase("Doorward is read-only. The operator can run `doorward set read_only false --for 15m`.")
            raise PolicyRefusal(message, code="read_only", key=("policy", "read_only"))
        if tier != "write" and not self.config.policy.allow_dangerous:
            message = phrase(
                "Calls of the tier {tier} are off. The operator can run `doorward set allow_dangerous true --for 15m`.",
                tier=TIER_WORDS[tier],
            )
            raise PolicyRefusal(message, code="dangerous_disabled", key=("policy", "allow_dangerous"))

    def challenge_seconds(self, client: str, *, by_token: bool) -> float:
        """A long wait in `[policy]` is meant for an operator who is away, so it does not lengthen token mode."""
        usual = self.config.policy.challenge_seconds
        if by_token:
            usual = min(usual, SHORT_CHALLENGE_SECONDS)
        scope = self._scopes.get(client)  # a call that is with its source can outlive its client
        return (scope and scope.challenge_seconds) or usual

    def blocked_by(self, client: str, source: str, operation: Operation, tool: str) -> ConfigKey | None:
        """The key that puts this operation outside the client's scope, if one does."""
        scope, names = self._scopes[client], operation.aliases
        if not scope.may_use(source):
            return "clients", client, "sources"
        if operation.tier not in scope.tiers:
            return "clients", client, "tiers"
        failed = _failed_list(self.config.policy, names, tool)
        if failed:
            return "policy", failed
        own_lists = self.config.sources.get(source)
        if own_lists is not None and (own_lists.tools_whitelist or own_lists.tools_blacklist):
            table = "bots" if source in self.config.bots else "upstreams"
            # An upstream's own lists may leave out its prefix.
            failed = _failed_list(own_lists, names | {name.removeprefix(f"{source}__") for name in names}, tool)
            if failed:
                return table, source, failed
        failed = _failed_list(scope, names, tool)
        if failed:
            return "clients", client, failed
        return None

    def rules_for(self, client: str, source: str, operation: Operation, tool: str) -> RuleSet:
        key = client, source, operation, tool
        found = self._rule_sets.get(key)
        if found is None:

            def may_allow(rule: RuleConfig) -> bool:
                return why_allow_cannot_cover(rule, operation) is None

            found = self.rule_book.concerning(client, source, operation.tier, operation.aliases, tool, may_allow)
            self._rule_sets[key] = found
        return found

    def chat_scope(self, client: str, source: str) -> ChatScope | None:
        """None if the client has every chat of this source."""
        key = client, source
        if key not in self._chat_scopes:
            listed = self._scopes[client].chats
            rules = self.rule_book.for_any_tool if source in self.config.bots else []
            closing = [rule for rule in rules if closes_chats(rule) and rule.applies_to(client, source)]
            accounts = self.config.accounts_with_cards(source) if client != OPERATOR else []
            operator_chats = [f"private:{account}" for account in accounts]
            is_limited = listed is not None or bool(closing or operator_chats)
            self._chat_scopes[key] = ChatScope(listed, closing, operator_chats) if is_limited else None
        return self._chat_scopes[key]


def has_expired(scope: ClientConfig) -> bool:
    return scope.expires is not None and _deadline_at(scope.expires).passed


@lru_cache(maxsize=1024)
def _deadline_at(moment: datetime) -> Deadline:
    """Kept from one config to the next, so that a clock set back lets no client in again."""
    return Deadline(moment.timestamp() - time.time())


def _failed_list(lists: ToolLists, names: frozenset[str], tool: str) -> str | None:
    """A blacklist can close a whole tool such as call_action; a whitelist opens only operations."""
    if lists.tools_whitelist and names.isdisjoint(lists.whitelisted):
        return "tools_whitelist"
    if lists.tools_blacklist and (tool in lists.blacklisted or not names.isdisjoint(lists.blacklisted)):
        return "tools_blacklist"
    return None
