"""The real app, socket and client around operations that a test defines."""

import asyncio
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from doorward.api.client import OperatorApi
from doorward.control.app import ControlApp
from doorward.control.auth import Needs
from doorward.control.operations import OPERATIONS
from doorward.control.operations.registry import operation
from doorward.control.passphrase import Passphrase
from doorward.paths import Paths
from doorward.serving import HttpServer, LocalConnection, private_socket
from doorward.turns import Turns


@contextmanager
def served(folder, *functions):
    paths = Paths(folder)
    daemon = SimpleNamespace(passphrase=Passphrase(paths.passphrase, None), operator_turns=Turns())
    server = HttpServer(ControlApp(daemon), private_socket(paths.control_socket), http=LocalConnection)
    finished = threading.Event()

    async def serve():
        await server.open()
        await asyncio.to_thread(finished.wait)
        await server.close()

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        with patch.dict(OPERATIONS), OperatorApi(paths) as api:
            for function in functions:
                operation(Needs.NOTHING)(function)
            yield api
    finally:
        finished.set()
        thread.join()
