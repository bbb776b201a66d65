"""Who is acting on the operator's socket, and what an operation needs of them."""

import pwd
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, partial
from ipaddress import ip_address

from starlette.requests import Request

from doorward.api.protocol import SESSION_HEADER, SSH_ADDRESS_HEADER
from doorward.config.model import OPERATOR
from doorward.control.passphrase import Passphrase


class Needs(Enum):
    """What an operation needs while a passphrase is set. Without one, access to the socket is enough for all."""

    NOTHING = auto()  # it only reads, or tightens
    PASSPHRASE = auto()  # checked before the operation starts
    # Only the operation can tell. It hands `actor.require_passphrase` to the settings, which call it on a loosening.
    PASSPHRASE_TO_LOOSEN = auto()


@dataclass(frozen=True)
class Actor:
    """Who asked for an operation."""

    name: str
    unix_user: str | None  # of the process at the other end, as the kernel reports it
    ssh_address: str | None  # as the console or command reports it, so it is a note and no proof
    require_passphrase: Callable[[], None] = field(repr=False)  # raises `PassphraseRequired`

    @property
    def place(self) -> dict[str, str]:
        """For the record: as much as is known of where the request came from."""
        place = {"unix_user": self.unix_user, "ssh_address": self.ssh_address}
        return {name: value for name, value in place.items() if value}


def admit(request: Request, needs: Needs, passphrase: Passphrase) -> Actor:
    """Raises `PassphraseRequired`."""
    actor = Actor(
        name=OPERATOR,
        unix_user=_user_name(request.state.peer_uid),
        ssh_address=_valid_address(request.headers.get(SSH_ADDRESS_HEADER)),
        require_passphrase=partial(passphrase.require, request.headers.get(SESSION_HEADER)),
    )
    if needs not in (Needs.NOTHING, Needs.PASSPHRASE_TO_LOOSEN):
        actor.require_passphrase()
    return actor


@cache
def _user_name(uid: int | None) -> str | None:
    if uid is None:
        return None
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:  # a container may run under a number that has no name
        return str(uid)


def _valid_address(reported: str | None) -> str | None:
    if reported is None:
        return None
    address, _, _zone = reported.partition("%")  # an IPv6 zone may be any text
    try:
        return str(ip_address(address))
    except ValueError:
        return None
