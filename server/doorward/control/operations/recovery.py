"""Undoing calls, and the daemon's part in a backup."""

from typing import Annotated

from pydantic import Field

from doorward.api.messages import UndoPlan, UndoResult
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.words import phrase

_MOST_AT_ONCE = 200


@operation(Needs.NOTHING)
async def plan_undo(
    daemon: Components, actor: Actor, ids: Annotated[list[int], Field(max_length=_MOST_AT_ONCE)]
) -> list[UndoPlan]:
    return await daemon.undoer.plan(ids)


@operation(Needs.PASSPHRASE)
async def undo(daemon: Components, actor: Actor, id: int) -> UndoResult:
    return await daemon.undoer.undo(id, actor.place)


@operation(Needs.PASSPHRASE)
async def begin_backup(daemon: Components, actor: Actor, path: str) -> None:
    """The command makes the archive. It holds secrets, so the record must say that one was asked for."""
    summary = phrase("A backup to {path} was begun", path=path)
    daemon.services.recorder.note("permission", summary, details=actor.place)
