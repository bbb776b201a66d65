"""The one interface through which a source offers tools to the gate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from doorward.api.messages import CardField, JsonObject, Tier
from doorward.config.model import BotConfig, UpstreamConfig
from doorward.errors import Refusal
from doorward.gate.caller import Caller, Progress
from doorward.gate.policy.chats import ChatScope
from doorward.redaction import Cleaned, Redactor
from doorward.words import phrase

CALL_SECONDS = 75.0
MOST_BATCH_ROWS = 50

PathsIn = Callable[[Collection[str]], list[str]]


@dataclass(frozen=True)
class Operation:
    """What lists, rules, challenges and grants speak about. Several tools may lead to one."""

    name: str
    tier: Tier
    # Every name that selects it in a list or rule, `name` included. Two operations may share a `name` and differ
    # here, so that whitelisting the action for group messages does not open private ones.
    aliases: frozenset[str]
    # The schema of each value that a rule can test, for finding a rule that can never match. None: not known.
    parameters: Mapping[str, JsonObject] | None = field(default=None, compare=False)
    always_needs_person: bool = False  # a dangerous one that no rule can allow


@dataclass(frozen=True)
class Tool:
    """Listed to a client who may use any of its operations. The gate adds `confirm_token` to what is published."""

    name: str
    definition: JsonObject  # in MCP's wire form, without `name`: `description`, `inputSchema`, ...
    operations: tuple[Operation, ...]
    listed: bool = True  # False for what stands in for another MCP method, such as `resources/read`
    holds_calls: bool = False  # it counts as a read, but the calls in its arguments can need confirmation
    # For a built-in tool about other sources: it is listed only to a client that has a source which passes this.
    works_on: Callable[[BotConfig | UpstreamConfig], bool] | None = None


class Context(NamedTuple):
    caller: Caller
    chats: ChatScope | None  # the caller's chat scope; a result must show nothing outside it
    progress: Progress | None = None
    max_result_chars: int | None = None  # a page, with its cursor, must fit this: see `page_size.py`


class Description(NamedTuple):
    """What a person needs to judge a call. Not masked."""

    summary: str
    fields: list[CardField]
    warnings: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # to flag wherever the fields have them, whatever they look like


@dataclass(eq=False, kw_only=True)
class Action(ABC):
    """One checked call, ready to be sent."""

    operation: Operation
    # Canonical: equal for calls that do the same, whichever tool or spelling was used. Rules match on these.
    arguments: JsonObject
    summary: str  # one line, made without any look-up
    target: str | None = None  # what a grant binds to: "group:30001", "private:20002", or an upstream's argument
    targets: tuple[str, ...] = ()  # every path or URI that an upstream call names
    other_paths: tuple[str, ...] = ()  # what may be one too. It can keep a call from a grant or an allow rule, no more
    targets_owner: JsonObject = field(default_factory=dict)  # the host, bucket or repository that those paths are in
    subjects: tuple[str, ...] = ()  # others that the history should find it under, such as "user:20002"
    like: JsonObject = field(default_factory=dict)  # the `when` of a rule for calls with this target
    needs_operator: bool = False  # as under an ask rule: no grant, allow rule or token confirms it
    arguments_to_record: JsonObject | None = None  # if the client's own do not say what runs
    reads_from: str | None = None  # for a built-in tool: the source whose chat scope `confine` is given
    seconds: float = CALL_SECONDS
    native: bool = False  # `run` gives a whole MCP result, which may have `isError`
    occupies: bool = True  # False for a long poll, which is not a call at work
    cancellable: bool = False  # a client's cancel reaches a non-read once sent; else it runs on, to learn its outcome

    @abstractmethod
    async def run(self, context: Context) -> JsonObject:
        """Send it, once, and give the unredacted result.

        Raises `Refusal` if nothing was sent, `CallFailed` if it is known to have failed, else `OutcomeUnknown`.
        The gate cancels it when the client does, when `seconds` pass, or when permissions tighten.
        """

    @property
    def is_ready(self) -> bool:
        """Whether `run` would send it without waiting for its source."""
        return True

    async def ready(self) -> None:
        """Waits for the source here, where the call can still be stopped, and not in `run`. Raises `Refusal`."""
        return

    async def finish_checking(self) -> None:
        """Does the checks of its arguments that were too long for `Source.prepare`. Raises `Refusal`."""
        return

    async def confine(self, chats: ChatScope) -> None:
        """Called for a client with a chat scope: raise `Refusal` unless the call stays inside. May look things up."""
        return

    async def locate(self) -> JsonObject:
        """For a rule that tests what `arguments` lacks: other spellings of them, and a message id's chat."""
        return {}

    def as_received(self) -> list[JsonObject]:
        """Arguments as whoever receives them will read them, if that differs. Deny and ask rules test these too."""
        return []

    async def as_resolved(self, keys: frozenset[str], paths_in: PathsIn) -> list[JsonObject]:
        """As `as_received`, with the other names of the paths under these keys. Raises `Refusal`.

        `paths_in` gives what the rules name inside folders, for a call that moves those.
        """
        return []

    async def why_person_must_decide(self, operators: frozenset[str]) -> str | None:
        """For a dangerous call that a rule matches: a sentence for the card, or None if the rule may run it.

        `operators` are accounts that it must not act on. A look-up that fails may raise, which also leads to a card.
        """
        return phrase("Its source cannot tell whom it would affect.")

    def check_source(self) -> None:
        """Raises `Refusal` if the source is known not to take it now, so that nobody is asked in vain."""
        return

    def admit(self) -> None:
        """Scope and rules have let it through. `summary` and `target` may now say what a refusal must not reveal."""
        return

    def describe(self) -> Description:
        """For the card, at once. The summary and fields together hold the whole of what will be sent."""
        return Description(self.summary, [])

    async def look_up(self) -> Description:
        """The same with names and context. It runs beside the card, which never waits for it."""
        return self.describe()

    async def note_facts(self) -> JsonObject | None:
        """How things stand when it is queued, for `changes_since`. It is stored, so it must hold no secret."""
        return None

    async def changes_since(self, facts: JsonObject) -> list[str]:
        """A warning for each way in which things no longer stand so. One that the approved card lacked stops it."""
        return []

    async def facts_for_undo(self) -> JsonObject:
        """For a non-read's record: how things stand just before it is sent. Redacted, and it never raises."""
        return {}

    def origin_of(self, result: JsonObject) -> JsonObject:
        """For a read's record: the chats that it `gave` besides its target, and the other sources that it is `from`."""
        return {"from": [self.reads_from]} if self.reads_from else {}

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        return redactor.clean(result)

    def note_result_cut(self) -> None:
        """The client gets less than `clean` gave, because a batch's rows share one reply."""
        return


@dataclass(eq=False, kw_only=True)
class Batch(Action):
    """Several calls on one card. The gate checks and runs each as if it came alone."""

    calls: list[tuple[str, JsonObject]]

    async def run(self, context: Context) -> JsonObject:
        raise Refusal("A batch cannot hold a batch.")


class Source(ABC):
    name: str
    # The argument that picks among sources which offer the same tool. The gate takes it out before `prepare`.
    selector: str | None = None

    @property
    def is_up(self) -> bool:
        """An approved call waits in the queue while its source is not."""
        return True

    def name_of(self, target: str) -> str | None:
        """Of a chat or member such as "group:30001", masked and quoted, if it is known already."""
        return None

    @property
    @abstractmethod
    def tools(self) -> Mapping[str, Tool]:
        """What is offered now. Stays the same object until it changes; then call `Gate.tools_changed`."""

    @abstractmethod
    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        """Check the arguments, with no I/O and no effect. Raises `InvalidArguments`, or another `Refusal`."""
