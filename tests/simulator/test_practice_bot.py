import json
import os
import re
import socket
import subprocess
import sys

from websockets.sync.client import connect

COMMAND = [sys.executable, "-m", "doorward.simulator", "--port"]


def test_its_terminal_stands_in_for_a_phone():
    with subprocess.Popen([*COMMAND, "0"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bot:
        url, token = re.search(r"(ws://\S+), with the token (\S+)", bot.stdout.readline()).groups()
        with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as link:
            frames = map(json.loads, link)
            params = {"user_id": 20001, "message": "a card\x1b[2J"}
            link.send(json.dumps({"action": "send_private_msg", "params": params, "echo": "sent"}))
            next(frame for frame in frames if frame.get("echo") == "sent")
            print("y CODE", file=bot.stdin, flush=True)
            reply = next(frame for frame in frames if frame.get("post_type") == "message")
        shown, _ = bot.communicate()
    assert (reply["message_type"], reply["user_id"], reply["raw_message"]) == ("private", 20001, "y CODE")
    assert shown.endswith("The bot, to private:20001\n    a card\\x1b[2J\n")
    assert bot.returncode == 0


def test_it_shows_a_recall_in_the_readers_language():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "0"], **pipes, text=True, env=os.environ | {"DOORWARD_LANG": "zh"}) as bot:
        url, token = re.search(r"(ws://[\d.:]+).*令牌是 (\S+)", bot.stdout.readline()).groups()
        with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as link:

            def call(action, **params):
                link.send(json.dumps({"action": action, "params": params, "echo": action}))
                return next(frame for frame in map(json.loads, link) if frame.get("echo") == action)["data"]

            sent = call("send_group_msg", group_id=30001, message="oops")["message_id"]
            call("delete_msg", message_id=sent)
        shown, _ = bot.communicate()
    assert shown.endswith(f"机器人发往 group:30001\n    oops\n\n机器人撤回了消息 {sent}。\n")


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run([*COMMAND, port], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Cannot listen on port {port}")
