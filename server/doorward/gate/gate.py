"""The one path that every call takes, and what a change of permissions does to calls on that path."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable

from doorward.api.messages import JsonObject, Topic
from doorward.credentials import Token, TokenStore
from doorward.errors import CallFailed, DoorwardError, InvalidArguments, Refusal
from doorward.gate.approval.challenges import Challenges
from doorward.gate.approval.confirmation import Confirmation
from doorward.gate.approval.decisions import Decisions
from doorward.gate.approval.grants import Grants
from doorward.gate.approval.presence import Presence
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import CONFIRM_TOKEN, Call, Request
from doorward.gate.caller import AccessLoss, Caller, LiveRequest, Reply
from doorward.gate.checks import check
from doorward.gate.execution.batches import Batches
from doorward.gate.execution.flights import Flights
from doorward.gate.execution.limits import Budget
from doorward.gate.execution.runner import INTERNAL_ERROR, Runner, Work
from doorward.gate.identities import Identities, token_ended
from doorward.gate.policy.access import Policy, has_expired
from doorward.gate.policy.catalog import ToolCatalog
from doorward.gate.policy.changes import Change
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import CallRecorder, EventRecorder
from doorward.gate.source import Source
from doorward.redaction import Redactor
from doorward.signals import Signal

log = logging.getLogger(__name__)

_NO_LANE: tuple[list[asyncio.Future[None]], Callable[[], None]] = [], lambda: None


class Gate:
    def __init__(
        self,
        settings: Settings,
        tokens: TokenStore,
        recorder: EventRecorder,
        redactor: Redactor,
        changes: Signal[Topic],
    ) -> None:
        self.changes = changes
        self.access_losses: Signal[AccessLoss] = Signal()
        self.listings_changed: Signal[None] = Signal()
        self.redactor = redactor
        self.presence = Presence()
        self.identities = Identities(tokens, lambda: self.policy, recorder)
        self._settings = settings
        self._is_stopping = False
        self._expired: set[str] = set()
        self._catalog = ToolCatalog(Policy(settings.config), (), settings.check)
        self._recorder = calls = CallRecorder(recorder.record, recorder.backlog, redactor, changes)
        self._recall = recall = Repeats(calls)
        self._runner = runner = Runner(calls, recall, self._end_lapsed)
        self._flights = flights = Flights(runner, recall)
        self.challenges = Challenges(calls, lambda: changes.emit("pending"))
        self.grants = Grants(lambda: changes.emit("permissions"))
        self.confirmation = Confirmation(
            lambda: self._catalog.policy,
            calls,
            runner,
            flights,
            Batches(calls, runner, flights, recall),
            self.challenges,
            self.grants,
            recall,
            self.presence,
        )
        self.decisions = Decisions(self.confirmation, recorder)
        self._follow_config()
        settings.changes.listen(self._apply)

    @property
    def catalog(self) -> ToolCatalog:
        if self._settings.unlocks:
            self._settings.end_lapsed_unlocks()
        return self._catalog

    @property
    def policy(self) -> Policy:
        return self.catalog.policy

    def list_tools(self, caller: Caller) -> list[JsonObject]:
        """Raises `Refusal` if the caller may not call at all."""
        self.policy.scope(caller.name)
        return self.catalog.listing(caller)

    async def call(self, caller: Caller, tool: str, arguments: JsonObject, line: LiveRequest) -> Reply:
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
            return self._recorder.refuse(request, error)
        except Exception:
            log.exception("A call failed unexpectedly")
            return self._recorder.refuse(request, CallFailed(INTERNAL_ERROR, code="internal"))
        finally:
            leave_lane()

    async def check(self, request: Request) -> Call:
        """Every check before confirmation, under the policy in force when it returns. Raises `Refusal`."""
        while True:
            offers = self.catalog
            call = await check(request, offers, self.redactor)
            self.identities.check_still_valid(request.caller)
            if self._is_stopping:
                raise _stopping()
            if self.catalog is offers:
                return call

    def set_sources(self, sources: Iterable[Source]) -> None:
        """Earlier sources keep a tool name that a later one also has."""
        self._catalog = offers = self._catalog.with_sources(sources)

        def is_stale(call: Call) -> bool:
            return not all(offers.has(part.source, part.tool) for part in call.parts)

        cause = Refusal("The tool was withdrawn or changed. Nothing ran.", code="tool_changed")
        self.challenges.void(lambda challenge: is_stale(challenge.call), cause)
        self.grants.end(lambda grant: is_stale(grant.first_call))
        for work in self._runner.active:
            if not work.is_sent and is_stale(work.call):
                work.interrupt(cause)
        self.listings_changed.emit(None)
        self.changes.emit("status")

    def tools_changed(self) -> None:
        self.set_sources(self._catalog.sources.values())

    def end_tokens(self, ended: Callable[[Token], bool]) -> list[Token]:
        """With their challenges, grants and streams."""
        tokens = self.identities.tokens.remove(ended)
        for token in tokens:
            self._shut_out(AccessLoss(token.client, True, token.fingerprint), token_ended())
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
            self._shut_out(AccessLoss(name, True), Refusal("The client has expired.", code="client_expired"))
        self._expired = expired

    def _apply(self, change: Change) -> None:
        config = self._settings.config
        self._catalog = self._catalog.with_config(config)
        cause = Refusal("The operator changed this client's permissions.", code="permissions_changed")
        self.challenges.void(lambda challenge: challenge.call.client in change.concerned, cause)
        for name in change.tightened:
            scope = config.clients.get(name)
            cut = AccessLoss(name, not config.server.enabled or scope is None or scope.revoked or has_expired(scope))
            self._withdraw(cut, cause, spare_sent=change.lapse)
            if cut.disconnect or not change.lapse:
                self.access_losses.emit(cut)
        self._follow_config()
        self.listings_changed.emit(None)
        self.changes.emit("status")
        self.changes.emit("permissions")

    def _shut_out(self, cut: AccessLoss, cause: Refusal) -> None:
        self._withdraw(cut, cause, spare_sent=True)
        self.access_losses.emit(cut)
        self.changes.emit("permissions")

    def _withdraw(self, cut: AccessLoss, cause: Refusal, *, spare_sent: bool) -> None:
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
