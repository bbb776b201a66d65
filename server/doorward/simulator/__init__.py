"""A stateful OneBot bot on loopback sockets, for the demo and tests. Everyone in it is sample data.

    with Simulator("napcat", token="secret") as bot:  # or another of IMPLEMENTATIONS
        ...  # connect to bot.ws_url or bot.http_url, or have it call you: bot.dial("ws://127.0.0.1:8080")
        bot.say(20002, "你好", group_id=30001)
        assert bot.calls("set_group_kick") == [{"group_id": 30001, "user_id": 20002}]
        assert 20002 not in bot.world.groups[30001].members

It imitates what each implementation's source does (profiles.py holds the differences), and shares no code with
`sources/bots`, which it tests. It reaches no chat platform and opens no file that a call names. A request goes from
websocket_port.py or http_port.py through dispatcher.py to onebot11.py or onebot12.py, which act on world.py.

It runs on a thread of its own, and any thread may call its methods. `stop()` and `start()` keep ports and state.

World     Account 10001. Users 20001 to 20008; the first four are friends. The bot owns group 30001 (all eight; 20001 is
          an admin) and 30002 (20001 to 20004), and is an admin of 30003 (20001, its owner, 20002, 20005, 20006).
          Forward "7400000000000000123". On OneBot 12, ids are strings and "guild-1" has "channel-1" and "channel-2".
          Read `world.groups[id].members[id]`, `world.friends`, `world.history(group_id=...)` and `world.uploads`;
          grow it with `add_members` and `add_history`.
Seen      `received` (each with `action`, `params`, `path`), `calls(*actions)`, `files_read`; the counts `connections`
          (WebSockets opened), `rejections` (tokens turned down) and `listeners` (links now open for events).
People    `say`, `request_join`, `request_friend`, `invite`, `admin_refuses`, `admin_kicks`, `log_out`, `log_in`,
          `emit`. `requests.listed` is QQ's list of requests.
Faults    `fail_next(action, kind)`, where kind is "timeout" (runs, then fails with `Timeout: NTEvent`), "error" (fails
          with a stack trace), "no_effect" (`ok`, but nothing happens), "no_reply" (runs in silence) or "drop" (runs,
          then cuts the link). `hold(action)` runs calls but keeps their replies until `release()`. `freeze`,
          `drop_connections`, `send_raw`.
"""

from doorward.simulator.bot import Simulator
from doorward.simulator.profiles import IMPLEMENTATIONS

__all__ = ["IMPLEMENTATIONS", "Simulator"]
