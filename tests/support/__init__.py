"""A real daemon process and official clients, for tests and benchmarks."""

from tests.support.daemon import ERAS, OPEN, Daemon, bot_config
from tests.support.waiting import eventually, wait_until

__all__ = ["ERAS", "OPEN", "Daemon", "bot_config", "eventually", "wait_until"]
