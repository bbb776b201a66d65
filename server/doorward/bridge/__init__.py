"""The stdio bridge: the process that an AI app starts, and that passes its messages to the daemon and back.

Most apps never start it a second time, so it outlives the daemon. `relay` passes the lines and reconnects,
`conversation` keeps track of what is unanswered, and `stand_in` answers while there is no daemon to ask. The bridge
checks no call and holds none back for later: each is sent at most once, at the moment it comes.
"""

from doorward.bridge.connection import SIGNAL, BridgeLogin, connect
from doorward.bridge.relay import run_bridge

__all__ = ["SIGNAL", "BridgeLogin", "connect", "run_bridge"]
