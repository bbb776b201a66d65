"""The one path that every call takes, and what a change of permissions does to calls on that path."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable

from doorward.api.messages import JsonObject, Topic
from doorward.credentials import Token, TokenStore
from doorward.errors import CallFailed, DoorwardError, InvalidArguments, Refusal
from doorward.gate.batches import Batches
from doorward.gate.call import CONFIRM_TOKEN, Call, Request
from doorward.gate.caller import Caller, Cut, Line, Reply
from doorward.gate.challenges import Challenges
from doorward.gate.changes import Change
from doorward.gate.checks import check
from doorward.gate.confirmation import Confirmation
from doorward.gate.decisions import Decisions
from doorward.gate.feed import Feed
from doorward.gate.flights import Flights
from doorward.gate.grants import Grants
from doorward.gate.identities import Identities, token_ended
from doorward.gate.journal import Journal
from doorward.gate.ledger import Ledger
from doorward.gate.limits import Budget
from doorward.gate.offers import Offers
from doorward.gate.policy import Policy, has_expired
from doorward.gate.presence import Presence
from doorward.gate.recall import Recall
from doorward.gate.runner import INTERNAL_ERROR, Runner, Work
from doorward.gate.settings import Settings
from doorward.gate.source import Source
from doorward.redaction import Redactor

log = logging.getLogger(__name__)

_NO_LANE: tuple[list[asyncio.Future[None]], Callable[[], None]] = [], lambda: None


class Gate:
    def __init__(
        self, settings: Settings, tokens: TokenStore, journal: Journal, redactor: Redactor, changes: Feed[Topic]
    ) -> None:
        self.changes = changes
        self.cuts: Feed[Cut] = Feed()
        self.listings_changed: Feed[None] = Feed()
        self.redactor = redactor
        self.presence = Presence()
        self.identities = Identities(tokens, lambda: self.policy, journal)
        self._settings = settings
        self._is_stopping = False
        self._expired: set[str] = set()
        self._offers = Offers(Policy(settings.config), ())
        self._ledger = ledger = Ledger(journal.record, journal.backlog, redactor, changes)
        self._recall = recall = Recall(ledger)
        self._runner = runner = Runner(ledger, recall, self._end_lapsed)
        self._flights = flights = Flights(runner, recall)
        self.challenges = Challenges(ledger, lambda: changes.tell("pending"))
        self.grants = Grants(lambda: changes.tell("permissions"))
        self.confirmation = Confirmation(
            lambda: self._offers.policy,
            ledger,
            runner,
            flights,
            Batches(ledger, runner, flights, recall),
            self.challenges,
            self.grants,
            recall,
            self.presence,
        )
        self.decisions = Decisions(self.confirmation, journal)
        self._follow_config()
        settings.changes.listen(self._apply)

    @property
    def offers(self) -> Offers:
        if self._settings.unlocks:
            self._settings.end_lapsed_unlocks()
        return self._offers

    @property
    def policy(self) -> Policy:
        return self.offers.policy

    def list_tools(self, caller: Caller) -> list[JsonObject]:
        """Raises `Refusal` if the caller may not call at all."""
        self.policy.scope(caller.name)
        return self.offers.listing(caller)

    async def call(self, caller: Caller, tool: str, arguments: JsonObject, line: Line) -> Reply:
        """Raises nothing but a cancellation. A transport may care about the errors `busy` and `unknown_tool`."""
        token = arguments.get(CONFIRM_TOKEN)
        if CONFIRM_TOKEN in arguments:
            arguments = {key: value for key, value in arguments.items() if key != CONFIRM_TOKEN}
        request = Request(caller, tool, arguments)
        self.identities.last_calls[caller.name] = time.time()
        # Its place in the lane is taken first: a check may pause for a look-up, and later calls must not overtake it.
        ahead, leave_lane = line.lane.join() if line.lane else _NO_LANE
        try:
            call = await self.check(request)
            if call.is_plain_read:
                leave_lane()
                work = Work(call, progress=line.progress)
                self._runner.reserve(work)
                return await self._runner.run(work)
            if token is not None and not isinstance(token, str):
                raise InvalidArguments(f"Invalid arguments: {CONFIRM_TOKEN} must be a string.")
            # Models fill an optional argument with "", which is no token.
            return await self.confirmation.see_through(call, token or None, line, ahead)
        except DoorwardError as error:
            return self._ledger.refuse(request, error)
        except Exception:
            log.exception("A call failed unexpectedly")
            return self._ledger.refuse(request, CallFailed(INTERNAL_ERROR, code="internal"))
        finally:
            leave_lane()

    async def check(self, request: Request) -> Call:
        """Every check before confirmation, under the policy in force when it returns. Raises `Refusal`."""
        while True:
            offers = self.offers
            call = await check(request, offers, self.redactor)
            self.identities.check_still_valid(request.caller)
            if self._is_stopping:
                raise _stopping()
            if self.offers is offers:
                return call

    def set_sources(self, sources: Iterable[Source]) -> None:
        """Earlier sources keep a tool name that a later one also has."""
        self._offers = offers = Offers(self._offers.policy, sources)

        def is_stale(call: Call) -> bool:
            return not all(offers.has(part.source, part.tool) for part in call.parts)

        cause = Refusal("The tool was withdrawn or changed. Nothing ran.", code="tool_changed")
        self.challenges.void(lambda challenge: is_stale(challenge.call), cause)
        self.grants.end(lambda grant: is_stale(grant.first_call))
        for work in self._runner.active:
            if not work.is_sent and is_stale(work.call):
                work.interrupt(cause)
        self.listings_changed.tell(None)
        self.changes.tell("status")

    def tools_changed(self) -> None:
        self.set_sources(self._offers.sources.values())

    def end_tokens(self, ended: Callable[[Token], bool]) -> list[Token]:
        """With their challenges, grants and streams."""
        tokens = self.identities.tokens.remove(ended)
        for token in tokens:
            self._shut_out(Cut(token.client, True, token.fingerprint), token_ended())
        return tokens

    def sweep(self) -> None:
        """Ends what time has ended. Each is also checked at the moment of use."""
        self.challenges.expire()
        self.grants.end(lambda grant: grant.deadline.passed)
        self.identities.sweep()
        self._end_lapsed()

    async def stop(self) -> None:
        self._is_stopping, cause = True, _stopping()
        self.challenges.void(lambda _: True, cause)
        for work in self._runner.active:
            work.interrupt(cause)
        await self._flights.drain()
        self.identities.record_failures()

    def _end_lapsed(self) -> None:
        """Timed unlocks, old tokens past their overlap, and expired clients."""
        self.end_tokens(self.identities.tokens.has_ended)
        expired = {name for name, scope in self.policy.config.clients.items() if has_expired(scope)}
        for name in expired - self._expired:
            self._shut_out(Cut(name, True), Refusal("The client has expired.", code="client_expired"))
        self._expired = expired

    def _apply(self, change: Change) -> None:
        config = self._settings.config
        self._offers = Offers(Policy(config), self._offers.sources.values())
        cause = Refusal("The operator changed this client's permissions.", code="permissions_changed")
        self.challenges.void(lambda challenge: challenge.call.client in change.concerned, cause)
        for name in change.tightened:
            scope = config.clients.get(name)
            cut = Cut(name, not config.server.enabled or scope is None or scope.revoked or has_expired(scope))
            self._withdraw(cut, cause, spare_sent=change.lapse)
            if cut.disconnect or not change.lapse:
                self.cuts.tell(cut)
        self._follow_config()
        self.listings_changed.tell(None)
        self.changes.tell("status")
        self.changes.tell("permissions")

    def _shut_out(self, cut: Cut, cause: Refusal) -> None:
        self._withdraw(cut, cause, spare_sent=True)
        self.cuts.tell(cut)
        self.changes.tell("permissions")

    def _withdraw(self, cut: Cut, cause: Refusal, *, spare_sent: bool) -> None:
        self.challenges.void(lambda challenge: cut.hits(challenge.call.request.caller), cause)
        self.grants.end(lambda grant: cut.hits(grant.caller))
        if not spare_sent:
            self._recall.forget_outcomes(cut.client)
        for work in self._runner.active:
            if cut.hits(work.call.request.caller) and not (spare_sent and work.is_sent):
                work.interrupt(cause)

    def _follow_config(self) -> None:
        config, budgets = self._settings.config, self._runner.budgets
        self._runner.budgets = {
            name: budgets.get(name) or Budget(name, bot.budget) for name, bot in config.bots.items()
        }
        for name, budget in self._runner.budgets.items():
            budget.config = config.bots[name].budget
        # A name that is added again must not bring its old token back.
        self.end_tokens(lambda token: token.client not in config.clients or config.clients[token.client].revoked)


def _stopping() -> Refusal:
    return Refusal("The daemon is stopping.", code="stopping")
