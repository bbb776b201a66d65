"""The daemon's status, reload and stop, and the operator's passphrase."""

from doorward.api.messages import Status
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.control.views import status_of


@operation(Needs.NOTHING)
async def status(daemon: Components, actor: Actor) -> Status:
    return status_of(daemon)


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def reload(daemon: Components, actor: Actor) -> Status:
    await daemon.settings.reload(actor.require_passphrase)
    await daemon.port.settle()
    return status_of(daemon)


@operation(Needs.NOTHING)
async def stop(daemon: Components, actor: Actor) -> None:
    daemon.stopping.set()


@operation(Needs.NOTHING)
async def unlock(daemon: Components, actor: Actor, passphrase: str) -> str:
    return await daemon.passphrase.unlock(passphrase)


@operation(Needs.PASSPHRASE)
async def set_passphrase(daemon: Components, actor: Actor, passphrase: str | None) -> str:
    session = await daemon.passphrase.change(passphrase)
    daemon.gate.changes.emit("status")
    return session
