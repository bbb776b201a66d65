"""The whole product in a throw-away folder: a real daemon, a simulated bot, a notes server and scripted clients."""

from doorward_tui.demo.performance import running_demo
from doorward_tui.demo.stage import Demo

__all__ = ["Demo", "running_demo"]
