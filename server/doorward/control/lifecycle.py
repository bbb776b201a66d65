"""The daemon's status, reload and stop, and the operator's passphrase."""

from doorward.api.messages import Status
from doorward.control.parts import Desk
from doorward.control.views import status_of


async def status(desk: Desk) -> Status:
    return status_of(desk.parts)


async def reload(desk: Desk) -> Status:
    desk.parts.settings.reload(desk.authorise)
    await desk.parts.port.settle()
    return status_of(desk.parts)


async def stop(desk: Desk) -> None:
    desk.parts.stopping.set()


async def unlock(desk: Desk, passphrase: str) -> str:
    return await desk.parts.passphrase.unlock(passphrase)


async def set_passphrase(desk: Desk, passphrase: str | None) -> str:
    desk.authorise()
    session = await desk.parts.passphrase.change(passphrase)
    desk.parts.gate.changes.emit("status")
    return session


OPERATIONS = status, reload, stop, unlock, set_passphrase
