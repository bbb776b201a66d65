"""The whole product in a throw-away folder: a real daemon, a simulated bot, a notes server and scripted clients."""

from doorward_tui.demo.installation import Demo
from doorward_tui.demo.interactive import running_demo

__all__ = ["Demo", "running_demo"]
