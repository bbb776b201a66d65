"""Keeps one conversation for each `[operators.NAME]`, in step with the config."""

from collections.abc import Iterator

from doorward.api.messages import OperatorInfo
from doorward.config.model import OPERATOR, OperatorConfig
from doorward.control.phone.bot_chat import BotChat
from doorward.control.phone.channel import PhoneChannel
from doorward.control.phone.codes import CodeMaker
from doorward.control.phone.conversation import PhoneConversation
from doorward.control.phone.ntfy import NtfyChannel, PublicServerQuota, TopicStore
from doorward.control.phone.tickets import may_decide
from doorward.errors import Refusal, StorageError
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.sources.managed import Services
from doorward.sources.manager import SourceManager
from doorward.words import phrase


class Phones:
    def __init__(self, gate: Gate, settings: Settings, sources: SourceManager, services: Services) -> None:
        self.conversations: dict[str, PhoneConversation] = {}
        self.ntfy_quota = PublicServerQuota(services.paths)
        self._gate = gate
        self._settings = settings
        self._sources = sources
        self._services = services
        self._topics = TopicStore(services)
        self._codes: CodeMaker | None = None  # made with the first operator: it gives the redactor more to look for
        self._faults: dict[str, str] = {}  # by operator: why there is no conversation
        self._is_listening = False
        gate.presence.is_reachable_by_phone = self._can_reach_someone
        gate.challenges.added.listen(self._check_stored_approval)

    def start(self, *, is_temporary: bool) -> None:
        """The temporary daemon of a command holds the topics as secrets, but sends no card and hears no reply."""
        self._is_listening = not is_temporary
        self._follow_config()
        self._settings.changes.listen(lambda _: self._follow_config())

    def stop(self) -> None:
        self._is_listening = False
        for conversation in self.conversations.values():
            conversation.close()

    def channel_to(self, name: str, operator: OperatorConfig) -> PhoneChannel:
        """Raises `StorageError` if ntfy topics cannot be read or saved."""
        if operator.ntfy is not None:
            topics = self._topics.of(name, operator.ntfy.rstrip("/"))
            return NtfyChannel(topics, operator.token, self.ntfy_quota, self._services)
        assert operator.bot is not None and operator.user_id is not None
        return self.bot_chat(operator.bot, operator.user_id)

    def bot_chat(self, bot: str, user_id: str) -> BotChat:
        return BotChat(bot, user_id, self._sources, self._gate.budgets, self._services)

    def describe(self) -> Iterator[OperatorInfo]:
        for name, operator in self._settings.config.operators.items():
            problem = self._faults.get(name)
            if name in self.conversations and self._is_listening:
                problem = self.conversations[name].channel.problem or self.conversations[name].send_fault
            yield {
                "name": name,
                "bot": operator.bot,
                "user_id": operator.user_id,
                "ntfy": operator.ntfy,
                "tiers": list(operator.tiers),
                "chats": None if operator.chats is None else list(operator.chats),
                "problem": problem and self._services.redactor.text(problem),
            }

    def _can_reach_someone(self, challenge: LiveChallenge) -> bool:
        return any(
            may_decide(each.operator, challenge) and each.channel.problem is None and each.send_fault is None
            for each in self.conversations.values()
        )

    def _follow_config(self) -> None:
        """Any change of an operator ends their codes. Their cards are then sent again."""
        operators = self._settings.config.operators
        for name, conversation in list(self.conversations.items()):
            if operators.get(name) != conversation.operator:
                self.conversations.pop(name).close()
                self._take_back_approvals(name, conversation.operator)
        self._topics.keep_only([name for name, operator in operators.items() if operator.ntfy])
        self._faults = {}
        for name in operators.keys() - self.conversations.keys():
            try:
                self._open(name, operators[name])
            except StorageError as error:
                self._faults[name] = error.message

    def _open(self, name: str, operator: OperatorConfig) -> None:
        self._codes = self._codes or CodeMaker(self._services.redactor)
        self.conversations[name] = conversation = PhoneConversation(
            name,
            operator,
            self.channel_to(name, operator),
            gate=self._gate,
            settings=self._settings,
            recorder=self._services.recorder,
            codes=self._codes,
        )
        if self._is_listening:
            conversation.start()

    def _take_back_approvals(self, name: str, before: OperatorConfig) -> None:
        """Those not yet sent, and no longer theirs to give: an operator may be removed because a phone was lost."""
        operator = self._settings.config.operators.get(name)
        if operator is not None and _phone_of(operator) != _phone_of(before):
            operator = None
        for challenge in self._gate.challenges:
            if _approver_of(challenge) == name:
                self._void_unless_theirs(challenge, operator)

    def _check_stored_approval(self, challenge: LiveChallenge) -> None:
        """config.toml may have been edited while no daemon ran."""
        name = _approver_of(challenge)
        if name is not None:
            self._void_unless_theirs(challenge, self._settings.config.operators.get(name))

    def _void_unless_theirs(self, challenge: LiveChallenge, operator: OperatorConfig | None) -> None:
        if operator is None or not may_decide(operator, challenge):
            message = phrase("The operator who approved this call may no longer do so.")
            self._gate.challenges.end(challenge, Refusal(message, code="permissions_changed"), "voided")


def _phone_of(operator: OperatorConfig) -> tuple[str | None, str | None]:
    return operator.user_id, operator.ntfy


def _approver_of(challenge: LiveChallenge) -> str | None:
    """None unless it was approved from a phone."""
    approval = challenge.pending.approval
    if approval is None or not approval.decided_by.startswith(f"{OPERATOR}:"):
        return None
    return approval.decided_by.removeprefix(f"{OPERATOR}:")
