"""Everything that the operator can do, with one module for each topic.

    @operation(Needs.PASSPHRASE)
    async def approve(daemon: Components, actor: Actor, id: str) -> Approval: ...

That serves `POST /approve`. The other parameters are the request's fields, and their annotations check it. An
operation returns JSON or, for a stream, yields it, and may raise `DoorwardError`. A function without the decorator is
never served. A new operation also needs a method in `doorward.api.client` and a row in the test that lists them all.
"""

# Importing a module registers its operations.
from doorward.control.operations import (  # noqa: F401
    bots,
    clients,
    decisions,
    lifecycle,
    live,
    operators,
    permissions,
    records,
    recovery,
    replay,
    reports,
    unused,
    upstreams,
    workbench,
)
from doorward.control.operations.registry import OPERATIONS

__all__ = ["OPERATIONS"]
