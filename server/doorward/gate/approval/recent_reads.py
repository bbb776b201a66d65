"""What a client read in the minutes before it asked. A stranger's words there may be why it asks, or what it leaks."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from doorward.api.messages import RecentReads
from doorward.audit import Record
from doorward.audit.totals.counting import OTHERS
from doorward.audit.totals.reports import summed
from doorward.errors import RecordError
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.call import CallState
from doorward.gate.source import Source

WINDOW_SECONDS = 600
_MOST_LISTED = 8


@dataclass
class RecentReadFinder:
    record: Record
    sources: Callable[[], Mapping[str, Source]]
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)  # a full queue must not take every thread

    async def find(self, challenge: LiveChallenge) -> RecentReads | None:
        """None if it read nothing, or the record cannot say."""
        async with self._one_at_a_time:
            if challenge.call.state is CallState.ENDED:
                return None
            try:
                chats, files = await asyncio.to_thread(self._read_by, challenge.client, challenge.pending.created_at)
            except RecordError:
                return None
        own = {part.action.target for part in challenge.checked.parts.values()}
        # In a batch, what one row's chat said may go to another row's.
        is_own = own.__contains__ if len(own) == 1 else lambda _: False
        elsewhere = [chat for chat in chats if not is_own(chat) and chat != OTHERS]
        elsewhere.sort(key=lambda chat: not chat.startswith("private:"))
        found = RecentReads(
            seconds=WINDOW_SECONDS,
            other_chats=elsewhere[:_MOST_LISTED],
            other_chat_count=len(elsewhere),
            private_chat_count=sum(chat.startswith("private:") for chat in elsewhere),
            own_chat=any(map(is_own, chats)),
            files=[file for file in files if file != OTHERS][:_MOST_LISTED],
            file_count=len(files),
            names={},
        )
        for chat in found["other_chats"]:
            names = (source.name_of(chat) for source in self.sources().values())
            name = next(filter(None, names), None)
            if name:
                found["names"][chat] = name
        return found if chats or files else None

    def _read_by(self, client: str, asked_at: float) -> tuple[list[str], list[str]]:
        """From the totals, not from the latest rows, so that many reads of one chat cannot hide a read of another."""
        totals = self.record.totals(asked_at - WINDOW_SECONDS, asked_at, reads_of=client)
        chats, files = summed(totals, "chats_read", client=client), summed(totals, "files_read", client=client)
        return [chat for chat, _ in chats.most_common()], [file for file, _ in files.most_common()]
