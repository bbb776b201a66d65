"""The whole product in a throw-away folder: a real daemon, a simulated bot, a notes server and scripted clients.

`installation.py` sets it up, and `scenarios.py` holds what the clients do. `interactive.py` repeats those for a person
at the console; `self_check.py` runs each once and decides the calls itself. The real data folder is never touched.
"""

from doorward_tui.demo.installation import Demo
from doorward_tui.demo.interactive import running_demo

__all__ = ["Demo", "running_demo"]
