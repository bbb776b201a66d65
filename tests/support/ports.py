"""Ports for a server that will be started later."""

import random
import socket
from contextlib import suppress

# Below the range that the system hands out, where another socket could be given the port in the meantime.
_unused = iter(random.SystemRandom().sample(range(20000, 32000), 12000))


def free_port():
    for port in _unused:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")
