"""Joins the gate's parts, and applies each change of permissions to the calls that are on their way."""

import asyncio
from collections.abc import Callable, Iterable

from doorward.api.messages import JsonObject, Topic
from doorward.config.model import OPERATOR
from doorward.credentials import Token, TokenStore
from doorward.errors import Refusal
from doorward.gate.approval.allow_rules import AllowRules
from doorward.gate.approval.cards import Cards
from doorward.gate.approval.decisions import Decisions
from doorward.gate.approval.grants import Grants
from doorward.gate.approval.outcomes import UnheardOutcomes
from doorward.gate.approval.preparation import Preparation
from doorward.gate.approval.presence import Presence
from doorward.gate.approval.queue import ChallengeQueue
from doorward.gate.approval.recent_reads import RecentReadFinder
from doorward.gate.approval.repeats import Repeats
from doorward.gate.approval.restore import QueueRestorer
from doorward.gate.approval.review import Reviewer, tool_changed
from doorward.gate.approval.rule_counts import RuleCounts
from doorward.gate.approval.rule_offers import RuleOffers
from doorward.gate.approval.store import QueueStore
from doorward.gate.call import CheckedCall
from doorward.gate.caller import AccessLoss, Caller
from doorward.gate.checks import Checker, stopping
from doorward.gate.consent import Consent
from doorward.gate.execution.executor import Executor
from doorward.gate.execution.limits import Budgets, Slots
from doorward.gate.execution.run import Run
from doorward.gate.execution.sender import Sender
from doorward.gate.identities import Identities, token_ended
from doorward.gate.pipeline import Pipeline
from doorward.gate.policy.access import Policy, has_expired
from doorward.gate.policy.catalog import ToolCatalog
from doorward.gate.policy.changes import Change
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import CallRecorder, EventRecorder
from doorward.gate.refusals import Refusals
from doorward.gate.source import Source
from doorward.gate.waiting import WaitingCallers
from doorward.redaction import Redactor
from doorward.signals import Signal
from doorward.words import phrase


class Gate:
    def __init__(
        self,
        settings: Settings,
        tokens: TokenStore,
        store: QueueStore,
        rule_counts: RuleCounts,
        events: EventRecorder,
        redactor: Redactor,
        changes: Signal[Topic],
    ) -> None:
        self.changes = changes
        self.access_losses: Signal[AccessLoss] = Signal()
        self.listings_changed: Signal[None] = Signal()
        self.redactor = redactor
        self.presence = Presence()
        self._settings = settings
        self._expired_clients: set[str] = set()
        self._catalog = ToolCatalog(Policy(settings.config), (), settings.check)

        def policy() -> Policy:
            """Unlike `self.policy`, it ends no timed unlock, so nothing changes under a part that is at work."""
            return self._catalog.policy

        # Checking and recording
        self.identities = Identities(tokens, lambda: self.policy, events)
        recorder = CallRecorder(events.record, events.backlog, redactor, changes)
        self.checker = Checker(lambda: self.catalog, self.identities, redactor, recorder)
        self._refusals = refusals = Refusals(recorder, events)

        # Approval
        repeats = Repeats(recorder)
        self.outcomes = outcomes = UnheardOutcomes(recorder, repeats, store)
        self.allow_rules = allow_rules = AllowRules(policy, rule_counts, lambda: changes.emit("permissions"))
        self.cards = Cards(redactor, repeats, allow_rules)
        self.grants = Grants(lambda: changes.emit("permissions"))
        self.challenges = queue = ChallengeQueue(
            policy, recorder, refusals, repeats, outcomes, store, lambda: changes.emit("pending")
        )
        preparation = Preparation(queue, self.cards, RecentReadFinder(events.record, lambda: self._catalog.sources))
        queue.added.listen(preparation.start)
        self.reviewer = reviewer = Reviewer(self.checker, queue, preparation, lambda: self._catalog.sources)
        self._restorer = QueueRestorer(queue, reviewer, recorder, events)

        # Execution
        self.budgets = Budgets()
        slots = Slots(lambda: settings.config)
        sender = Sender(recorder, redactor, repeats, slots, self.budgets, allow_rules, self._end_lapsed, queue.save)
        self.executor = executor = Executor(sender, queue, reviewer, self.grants, outcomes, refusals)

        # The two ways in: a client's call, and the operator's decision
        self.consent = Consent(policy, queue, executor, outcomes, repeats, self.grants, allow_rules, self.budgets)
        self.callers = callers = WaitingCallers(
            policy, queue, executor, outcomes, recorder, self.presence, self.checker
        )
        self.call = Pipeline(self.checker, self.consent, queue, executor, callers, outcomes, refusals).call
        self.decisions = Decisions(
            queue, self.cards, reviewer, self.grants, events, RuleOffers(redactor), executor.stop_runs_of
        )

        self._follow_config()
        settings.changes.listen(self._apply)

    async def restore_queue(self, *, is_temporary: bool = False) -> None:
        """Once the sources are set. The temporary daemon of a command lists and decides calls, but runs none."""
        self.executor.is_stopped = self.decisions.is_temporary = is_temporary
        await self._restorer.restore()
        cards = [each.preparing for each in self.challenges if each.preparing is not None]
        if is_temporary and cards:  # the command asks at once, and only once
            await asyncio.wait(cards)
        self._resume_queue()

    def source_status_changed(self) -> None:
        self._resume_queue()  # the source may be back
        self.changes.emit("status")

    def _resume_queue(self) -> None:
        self.executor.start_approved()
        self.reviewer.start_due()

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

    def set_sources(self, sources: Iterable[Source]) -> None:
        """Earlier sources keep a tool name that a later one also has."""
        self._catalog = catalog = self._catalog.with_sources(sources)

        def is_stale(checked: CheckedCall) -> bool:
            return not all(catalog.has(part.source, part.tool) for part in checked.parts.values())

        self.challenges.void(lambda challenge: is_stale(challenge.checked), tool_changed())
        self.grants.end(lambda grant: is_stale(grant.first_call))
        self.executor.interrupt(lambda run: not run.is_with_source and is_stale(run.checked), tool_changed())
        self.listings_changed.emit(None)
        self.changes.emit("status")

    def tools_changed(self) -> None:
        self.set_sources(self._catalog.sources.values())

    def end_tokens(self, has_ended: Callable[[Token], bool]) -> list[Token]:
        """With their token-mode challenges, grants and streams. Calls that wait for the operator stay."""
        tokens = self.identities.tokens.remove(has_ended)
        for token in tokens:
            self._shut_out(AccessLoss(token.client, True, token.fingerprint), token_ended())
        return tokens

    def void_calls_made_with_tokens(self, client: str) -> None:
        """For a rotation without overlap: whoever had a token of this client may not have been the client."""
        self.challenges.void(
            lambda challenge: challenge.client == client and challenge.pending.caller.fingerprint is not None,
            token_ended(),
        )

    def sweep(self) -> None:
        """Ends what time has ended. Each is also checked at the moment of use."""
        self.challenges.expire()
        self.grants.end(lambda grant: grant.deadline.passed)
        self.identities.sweep()
        self._refusals.sweep()
        self.outcomes.sweep()
        self._end_lapsed()
        self._resume_queue()

    async def stop(self) -> None:
        self.checker.is_stopping = True
        self.challenges.void(lambda challenge: not challenge.is_stored, stopping())
        await self.executor.stop(stopping())
        self.challenges.drop_calls_with_secrets()
        await self.challenges.store.flush()
        for challenge in self.challenges:
            challenge.call.wake_callers()  # held ones are told that their call stays queued
        self.identities.record_failures()
        self._refusals.report_all()

    def _end_lapsed(self) -> None:
        """Timed unlocks, old tokens past their overlap, and expired clients."""
        self.end_tokens(self.identities.tokens.has_ended)
        expired = {name for name, scope in self.policy.config.clients.items() if has_expired(scope)}
        for name in expired - self._expired_clients:
            cause = Refusal(phrase("The client has expired."), code="client_expired")
            for challenge in self.challenges:
                if challenge.client == name:
                    self.challenges.end(challenge, cause, "voided")
            self._shut_out(AccessLoss(name, True), cause)
        self._expired_clients = expired

    def _apply(self, change: Change) -> None:
        config = self._settings.config
        self._catalog = self._catalog.with_config(config)
        cause = Refusal(phrase("The operator changed this client's permissions."), code="permissions_changed")
        for challenge in self.challenges:
            if challenge.client in change.concerned and challenge.needs_operator:
                self.reviewer.apply_policy(challenge, self._catalog.policy)
            elif challenge.client in change.concerned:
                self.challenges.end(challenge, cause, "voided")
        for name in change.tightened:
            scope = config.clients.get(name)
            is_shut_out = not config.server.enabled or scope is None or scope.revoked or has_expired(scope)
            loss = AccessLoss(name, disconnect=is_shut_out)
            # The end of a timed unlock was foreseen, so it spares subscriptions and calls already sent.
            self._withdraw(loss, cause, spare_sent=change.lapse)
            if is_shut_out or not change.lapse:
                self.access_losses.emit(loss)
        self._follow_config()
        self.reviewer.start_due()
        self.listings_changed.emit(None)
        self.changes.emit("status")
        self.changes.emit("permissions")

    def _shut_out(self, loss: AccessLoss, cause: Refusal) -> None:
        self._withdraw(loss, cause, spare_sent=True)
        self.access_losses.emit(loss)
        self.changes.emit("permissions")

    def _withdraw(self, loss: AccessLoss, cause: Refusal, *, spare_sent: bool) -> None:
        def is_hit(run: Run) -> bool:
            return loss.hits(run.checked.call.caller) and not (spare_sent and run.is_with_source)

        for challenge in self.challenges:
            if challenge.needs_operator:
                challenge.call.wake_callers()  # one whose token has ended must leave
            elif loss.hits(challenge.pending.caller):
                self.challenges.end(challenge, cause, "voided")
        self.grants.end(lambda grant: loss.hits(grant.caller))
        self.executor.interrupt(is_hit, cause)
        if not spare_sent:
            self.outcomes.forget_results(loss.client)

    def _follow_config(self) -> None:
        config = self._settings.config
        self.budgets.follow(config)
        self._refusals.keep_only({*config.clients, OPERATOR})
        # A name that is added again must not bring its old token back.
        self.end_tokens(lambda token: token.client not in config.clients or config.clients[token.client].revoked)
