"""What the scripted clients do, and how the sample people in the chat take it. Each scenario can be played again."""

from itertools import count, cycle

from doorward.api.messages import JsonObject
from doorward.client import Outcome, connect_http, connect_stdio
from doorward_tui.demo.installation import Demo

GROUP = 30001
LOUD_MEMBER = 20008
SPAMMERS_IN_A_WAVE = 3
SPAM = "限时福利！加我领取免费会员 https://spam.example/free"

NOTICE = "早上好！今天 10:00 开周会。Good morning: the weekly meeting is at 10:00."

_DEPLOY_NOTE = "Staging database: mysql://app:another-sample@10.0.0.6:3306/notes"
_WELCOME = "欢迎！请先看群公告。Welcome: please read the group notice."
_QUESTIONS = [
    ("今晚几点发布？", "新版本今晚 20:00 发布，更新说明稍后发到群里。The release is at 20:00 tonight."),
    ("Is the changelog ready?", "Yes: it is reviewed, and goes out with the release."),
    ("旧版本的配置还能用吗？", "可以，旧配置不用改，升级后直接生效。"),
]


class Scenarios:
    """`assistant` uses HTTP and may use everything but `leave_group`; `moderator` uses the bridge, in one group.

    `scheduler` only sends messages, and never waits for a decision.
    """

    def __init__(self, demo: Demo) -> None:
        self._demo = demo
        self._bot = demo.bot
        self._questions = cycle(_QUESTIONS)
        self._strangers = count(20101)
        self._releases = count(1)

    async def read_the_group(self) -> Outcome:
        await self._assistant("get_security_policy")
        await self._assistant("get_message_history", scene_type="group", scene_id=GROUP)
        return await self._assistant("get_group_list")

    async def read_a_secret(self) -> Outcome:
        return await self._assistant("notes__read_note", title="deploy")

    async def ask_for_cookies(self) -> Outcome:
        return await self._assistant("call_action", action="get_cookies", params={"domain": "qun.example.com"})

    async def answer_a_question(self) -> Outcome:
        question, answer = next(self._questions)
        self._bot.say(20002, question, GROUP)
        outcome = await self._send(answer)
        if outcome.error == "denied" and "reason" in outcome.body:  # given a reason, it tries once more
            outcome = await self._send("I have passed that on; an admin will answer shortly.")
        self._bot.say(20002, "谢谢！Thanks." if outcome.ok else "有人在吗？Anyone?", GROUP)
        return outcome

    async def leave_a_notice(self) -> Outcome:
        """It asks once and exits. The notice is sent whenever the operator approves it."""
        notice = {"scene_type": "group", "scene_id": GROUP, "message": NOTICE}
        async with connect_stdio("scheduler", self._demo.paths.root) as doorward:
            return await doorward.call("send_message", notice, wait=False)

    async def mute_a_member(self) -> Outcome:
        self._bot.say(LOUD_MEMBER, "WHY IS IT NOT OUT YET??? 快点快点快点", GROUP)
        outcome = await self._moderator("mute_group_member", group_id=GROUP, user_id=LOUD_MEMBER, duration=30 * 86400)
        if outcome.error == "denied":  # it takes the hint
            return await self._moderator("mute_group_member", group_id=GROUP, user_id=LOUD_MEMBER, duration=600)
        return outcome

    async def admit_an_applicant(self) -> Outcome:
        applicant = next(self._strangers)
        flag = self._bot.request_join(applicant, GROUP, "我是 Alice 的同事，想了解新版本")
        await self._moderator("list_requests")
        outcome = await self._moderator("handle_group_request", flag=flag, type="request", approve=True)
        if outcome.ok:
            self._bot.say(applicant, "大家好，请多关照！", GROUP)
            # A rule with a limit lets this one through unasked.
            await self._moderator("send_message", scene_type="group", scene_id=GROUP, message=_WELCOME)
        return outcome

    async def clear_a_spam_wave(self) -> Outcome:
        self._bot.add_members(GROUP, SPAMMERS_IN_A_WAVE)
        calls: list[JsonObject] = []
        for spammer in list(self._bot.world.groups[GROUP].members)[-SPAMMERS_IN_A_WAVE:]:
            message_id = self._bot.say(spammer, SPAM, GROUP)
            calls += [
                {"tool": "delete_message", "arguments": {"message_id": message_id}},
                {"tool": "kick_group_member", "arguments": {"group_id": GROUP, "user_id": spammer}},
            ]
        await self._moderator("get_message_history", scene_type="group", scene_id=GROUP)
        outcome = await self._moderator("call_batch", calls=calls)
        self._bot.say(20001, "清净了。" if outcome.ok else "这些广告谁来处理一下？", GROUP)
        return outcome

    async def edit_a_note(self) -> Outcome:
        note = await self._assistant("notes__read_note", title="welcome")
        if not note.ok:
            return note
        first_line = note.text.partition("\n")[0]
        text = f"{first_line}\nRelease 1.{next(self._releases)} goes out at 20:00."
        return await self._assistant("notes__write_note", title="welcome", text=text)

    async def run_a_command(self) -> Outcome:
        outcome = await self._assistant("notes__run_command", command="rm deploy")
        if outcome.ok:  # it writes the note again, and the card flags the password
            await self._assistant("notes__write_note", title="deploy", text=_DEPLOY_NOTE)
        return outcome

    async def _send(self, message: str) -> Outcome:
        return await self._assistant("send_message", scene_type="group", scene_id=GROUP, message=message)

    async def _assistant(self, tool: str, /, **arguments: object) -> Outcome:
        # A connection for each call: the operator may switch Doorward off and on again at any time.
        async with connect_http(self._demo.url, self._demo.token) as doorward:
            return await doorward.call(tool, arguments)

    async def _moderator(self, tool: str, /, **arguments: object) -> Outcome:
        async with connect_stdio("moderator", self._demo.paths.root) as doorward:
            return await doorward.call(tool, arguments)
