"""The operator's client. Each method calls the operation of the same name in `doorward.control.operations`."""

from typing import Any, cast

from doorward.api import messages as m
from doorward.api import protocol
from doorward.api.connection import ControlConnection, Stream

__all__ = ["OperatorApi", "Stream"]


class OperatorApi(ControlConnection):
    # The daemon

    def status(self) -> m.Status:
        return cast(m.Status, self._call("status"))

    def reload(self) -> m.Status:
        return cast(m.Status, self._call("reload"))

    def stop(self) -> None:
        """Returns when the daemon has begun to stop; it has ended when its lock is free."""
        self._call("stop")

    def watch(self, *, console: bool = False) -> Stream[tuple[m.Topic, Any]]:
        """Pairs of topic and news: first the present state, then each change, coalesced for a slow reader.

        `status` gives a Status, `permissions` a Permissions, `history` the chain's last position and `alert` an Alert.
        `pending` gives `{"order": [ID, ...], "cards": [Card, ...]}`, whose cards are only the new and changed ones.
        """
        return Stream(self, "watch", {"console": console}, 3 * protocol.PULSE_SECONDS)

    def attach(self) -> m.Absence:
        """Call before `watch(console=True)`."""
        return cast(m.Absence, self._call("attach"))

    def touch(self) -> None:
        """A person is at the console. Calls are held only within ten minutes of this."""
        self._call("touch")

    # The passphrase

    def set_passphrase(self, passphrase: str | None) -> None:
        """None removes it. Changing one needs `unlock` first."""
        self._keep_session(self._call("set_passphrase", passphrase=passphrase))

    # Challenges and grants

    def pending(self) -> list[m.Card]:
        return cast(list[m.Card], self._call("pending"))

    def approve(
        self,
        id: str,
        *,
        grant: m.GrantTerms | None = None,
        skip_rows: list[int] | None = None,
        revision: int | None = None,
    ) -> m.Approval:
        """Runs the call. `skip_rows` are the unticked rows of a batch, counted from 0.

        `revision` is that of the card which was seen. If a warning has come since, the error is `card_changed`.
        """
        return cast(m.Approval, self._call("approve", id=id, grant=grant, skip_rows=skip_rows or [], revision=revision))

    def deny(self, id: str, reason: str = "") -> None:
        self._call("deny", id=id, reason=reason)

    def revoke_grant(self, id: str) -> None:
        self._call("revoke_grant", id=id)

    # Permissions

    def permissions(self) -> m.Permissions:
        return cast(m.Permissions, self._call("permissions"))

    def set_switch(self, key: m.Switch, value: bool, seconds: float | None = None) -> m.Status:
        """A tightening that could not be saved is in force, and raises an error with the code `unsaved`."""
        return cast(m.Status, self._call("set_switch", key=key, value=value, seconds=seconds))

    def lock_down(self) -> m.Status:
        """Off, read-only and no dangerous calls."""
        return cast(m.Status, self._call("lock_down"))

    def tool_access(self, client: str | None = None) -> list[m.ToolAccess]:
        """Every operation of every source, as this client's scope leaves it; without a client, as `[policy]` does."""
        return cast(list[m.ToolAccess], self._call("tool_access", client=client))

    def set_tool_access(self, client: str | None, tool: str, allowed: bool) -> None:
        """Edits the client's lists, or those of `[policy]`."""
        self._call("set_tool_access", client=client, tool=tool, allowed=allowed)

    def add_rule(self, rule: m.Rule, *, replacing: m.Rule | None = None) -> None:
        self._call("add_rule", rule=rule, replacing=replacing)

    def remove_rule(self, rule: m.Rule) -> None:
        self._call("remove_rule", rule=rule)

    def explain(self, client: str, tool: str, arguments: m.JsonObject) -> m.Explanation:
        return cast(m.Explanation, self._call("explain", client=client, tool=tool, arguments=arguments))

    def replay(
        self, draft: str, since: float, *, most: int = 200, ignore_switches: bool = False
    ) -> Stream[m.ReplayReport]:
        """`draft` is the text of a config, or of rules to add to the one in force. The last report is whole."""
        arguments = {"draft": draft, "since": since, "most": most, "ignore_switches": ignore_switches}
        return Stream(self, "replay", arguments)

    def replay_rule(self, rule: m.Rule, since: float, *, replacing: m.Rule | None = None) -> Stream[m.ReplayReport]:
        """What `add_rule` would change for the recorded calls, against the rules in force and whatever the switches."""
        return Stream(self, "replay_rule", {"rule": rule, "since": since, "replacing": replacing})

    # Operators who decide from a phone

    def operators(self) -> list[m.OperatorInfo]:
        return cast(list[m.OperatorInfo], self._call("operators"))

    def add_operator(self, name: str, setup: m.OperatorSetup, *, check: bool = True) -> m.OperatorContact:
        """With `check`, it is saved only if a test message could be sent."""
        return cast(m.OperatorContact, self._call("add_operator", name=name, setup=setup, check=check))

    def test_operator(self, name: str) -> m.OperatorContact:
        return cast(m.OperatorContact, self._call("test_operator", name=name))

    def remove_operator(self, name: str) -> None:
        self._call("remove_operator", name=name)

    # Clients

    def add_client(self, name: str, scope: m.ClientScope | None = None, *, keyring: bool = True) -> m.IssuedToken:
        """Without `sources`, the client gets those that exist now. A revoked name can be added again."""
        return cast(m.IssuedToken, self._call("add_client", name=name, scope=scope or {}, keyring=keyring))

    def set_scope(self, name: str, scope: m.ClientScope) -> None:
        self._call("set_scope", name=name, scope=scope)

    def rotate(self, name: str, *, overlap_seconds: float = 0, keyring: bool = True) -> m.IssuedToken:
        return cast(m.IssuedToken, self._call("rotate", name=name, overlap_seconds=overlap_seconds, keyring=keyring))

    def end_overlap(self, name: str) -> None:
        self._call("end_overlap", name=name)

    def revoke(self, name: str) -> None:
        self._call("revoke", name=name)

    def connection(self, name: str) -> m.IssuedToken:
        """The endpoint and the keyring's copy of the client's token. Where there is no copy, `token` is empty."""
        return cast(m.IssuedToken, self._call("connection", name=name))

    # The record and the logs

    def history(self, query: m.HistoryQuery) -> list[m.HistoryRow]:
        return cast(list[m.HistoryRow], self._call("history", query=query))

    def record_extent(self) -> list[int]:
        """The positions of the last entry that was pruned, and of the newest."""
        return cast(list[int], self._call("record_extent"))

    def report(self, since: float, until: float | None = None, client: str | None = None) -> m.Report:
        return cast(m.Report, self._call("report", None, since=since, until=until, client=client))

    def activity(self, seconds: float) -> m.Activity:
        return cast(m.Activity, self._call("activity", None, seconds=seconds))

    def metrics(self) -> list[m.Metric]:
        return cast(list[m.Metric], self._call("metrics"))

    def chat_names(self, chats: list[str]) -> dict[str, str]:
        return cast(dict[str, str], self._call("chat_names", chats=chats))

    def tool_uses(self, since: float, client: str | None = None) -> dict[str, int]:
        return cast(dict[str, int], self._call("tool_uses", since=since, client=client))

    def unused_access(self, name: str, since: float) -> m.UnusedAccess:
        return cast(m.UnusedAccess, self._call("unused_access", None, name=name, since=since))

    def tighten(self, name: str, scope: m.ClientScope) -> None:
        """Takes the `scope` that `unused_access` gave. Refused if that would now open anything."""
        self._call("tighten", name=name, scope=scope)

    def history_detail(self, id: int) -> m.HistoryDetail:
        return cast(m.HistoryDetail, self._call("history_detail", id=id))

    def export(self, query: m.HistoryQuery, form: str) -> Stream[str]:
        """Every matching row, oldest first, as pieces of a `jsonl` or `csv` file."""
        return Stream(self, "export", {"query": query, "form": form})

    def verify(self, against: str | None = None) -> m.Verification:
        return cast(m.Verification, self._call("verify", None, against=against))

    def plan_undo(self, ids: list[int]) -> list[m.UndoPlan]:
        """Changes nothing. Undo them in the order of the answer, where a batch is replaced by its rows."""
        return cast(list[m.UndoPlan], self._call("plan_undo", None, ids=ids))

    def undo(self, id: int) -> m.UndoResult:
        return cast(m.UndoResult, self._call("undo", None, id=id))

    def begin_backup(self, path: str) -> None:
        """Only puts it on record. `doorward backup` makes the archive."""
        self._call("begin_backup", path=path)

    def logs(self, source: str | None = None, *, lines: int = 200, contains: str = "", level: str = "") -> m.LogTail:
        """Without a source, the daemon's own log. `level` is the lowest to show."""
        return cast(m.LogTail, self._call("logs", source=source, lines=lines, contains=contains, level=level))

    def follow_logs(self, source: str | None = None, *, contains: str = "", level: str = "") -> Stream[m.LogTail]:
        """The whole tail, now and whenever it changes."""
        return Stream(self, "follow_logs", {"source": source, "contains": contains, "level": level})

    # Sources

    def add_bot(self, name: str, setup: m.BotSetup, *, check: bool = True) -> m.SourceAdded:
        """With `check`, a bot whose link test fails is not added."""
        return cast(m.SourceAdded, self._call("add_bot", name=name, setup=setup, check=check))

    def set_bot_token(self, name: str, token: str, *, check: bool = True) -> m.SourceAdded:
        return cast(m.SourceAdded, self._call("set_bot_token", name=name, token=token, check=check))

    def bot_extras(self, name: str) -> m.BotExtras:
        return cast(m.BotExtras, self._call("bot_extras", name=name))

    def set_bot_extras(self, name: str, extras: list[m.BotExtra], image_folder: str | None) -> m.BotExtras:
        return cast(m.BotExtras, self._call("set_bot_extras", name=name, extras=extras, image_folder=image_folder))

    def import_bots(self, path: str) -> m.Imported:
        """`path` is absolute: the daemon reads it."""
        return cast(m.Imported, self._call("import_bots", path=path))

    def add_upstream(self, name: str, setup: m.UpstreamSetup) -> m.SourceAdded:
        return cast(m.SourceAdded, self._call("add_upstream", name=name, setup=setup))

    def import_upstreams(self, path: str) -> m.Imported:
        """`path` is absolute: the daemon reads it."""
        return cast(m.Imported, self._call("import_upstreams", path=path))

    def remove_source(self, name: str) -> None:
        self._call("remove_source", name=name)

    def start_sign_in(self, name: str) -> m.SignInRequest:
        return cast(m.SignInRequest, self._call("start_sign_in", name=name))

    def finish_sign_in(self, name: str, address: str) -> m.SourceAdded:
        """`address` is where the browser ended."""
        return cast(m.SourceAdded, self._call("finish_sign_in", name=name, address=address))

    def sign_out(self, name: str) -> None:
        self._call("sign_out", name=name)

    def review(self, name: str) -> m.UpstreamReview:
        """Waits for an upstream that is still starting."""
        return cast(m.UpstreamReview, self._call("review", name=name))

    def trust(self, name: str, launch_digest: str, tools: dict[str, m.TrustedTool]) -> m.UpstreamReview:
        """Pins exactly what the operator saw: refused if a digest no longer matches."""
        return cast(m.UpstreamReview, self._call("trust", name=name, launch_digest=launch_digest, tools=tools))

    # The workbench

    def workbench_tools(self) -> list[m.WorkbenchTool]:
        return cast(list[m.WorkbenchTool], self._call("workbench_tools"))

    def run(self, source: str, tool: str, arguments: m.JsonObject) -> m.WorkbenchResult:
        return cast(m.WorkbenchResult, self._call("run", None, source=source, tool=tool, arguments=arguments))

    def saved_requests(self) -> list[m.SavedRequest]:
        return cast(list[m.SavedRequest], self._call("saved_requests"))

    def save_request(self, name: str, source: str, tool: str, arguments: m.JsonObject, favourite: bool) -> None:
        """Replaces the operator's request of the same name."""
        self._call("save_request", name=name, source=source, tool=tool, arguments=arguments, favourite=favourite)

    def delete_request(self, id: str) -> None:
        self._call("delete_request", id=id)
