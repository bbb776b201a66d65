"""No change of a clock frees a limit early, and lowering a limit is a tightening."""

import time

import pytest

from doorward.config.parse import parse_config
from doorward.gate.approval import rule_counts
from doorward.gate.approval.rule_counts import RuleCounts
from doorward.gate.policy.changes import compare
from doorward.simulator import Simulator
from tests.gate.approval.test_allow_rules import capped, last_warnings, sends
from tests.support import Daemon
from tests.support.scene import Scene

HOUR, DAY = 3600, 86400


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("steady", "wall", "is_still_counted"),
    [
        (DAY + 60, DAY, True),  # the clock was set forward
        (DAY + 60, -DAY, True),
        (60, DAY, True),  # the machine started again, with its clock wrong
        (9 * DAY, 60, True),  # restored on another machine
        (DAY + 2 * HOUR, 2 * HOUR, False),
        (2 * HOUR, 3 * HOUR, False),
    ],
)
async def test_only_time_that_surely_passed_frees_a_use(tmp_path, monkeypatch, steady, wall, is_still_counted):
    monkeypatch.setattr(rule_counts, "steady_time", lambda: DAY)
    counts = RuleCounts(tmp_path / "uses")
    counts.add("rule", HOUR)
    await counts.save()
    moment = time.time() + wall
    monkeypatch.setattr(time, "time", lambda: moment)
    assert counts.within("rule", HOUR)
    monkeypatch.setattr(rule_counts, "steady_time", lambda: steady)
    assert bool(RuleCounts(tmp_path / "uses").within("rule", HOUR)) == is_still_counted


def test_with_a_damaged_file_no_limit_has_room(tmp_path):
    daemon = Daemon(tmp_path, clients={})
    daemon.paths.rule_uses.write_text("{")
    with Simulator() as bot, daemon:
        scene = Scene(daemon, bot, bot)
        scene.set(rules=[capped("9/1h")])
        assert sends(scene, 1) == ["asked"] and "cannot be counted" in last_warnings(scene)
        assert "rule-uses.json is damaged" in daemon.api.status()["problems"][0]
    assert daemon.paths.rule_uses.read_text() == "{"


@pytest.mark.parametrize(
    ("old", "new", "loosens"),
    [
        (["10/1h"], ["5/1h"], False),
        (["10/1h"], ["１０／day"], False),
        ([None], ["10 / 1h"], False),
        (["10/1h"], ["10/1h", "50/1d"], False),
        (["10/1h"], [], False),
        (["10/1h"], ["11/1h"], True),
        (["10/1h"], ["5/1m"], True),
        (["10/1h"], [None], True),
        (["10/1h"], ["10/1h", None], True),
        (["10/1h", "50/1d"], ["10/1h"], True),
        ([], ["10/1h"], True),
    ],
)
def test_which_changes_of_a_limit_loosen(old, new, loosens):
    def config(limits):
        return parse_config({"rules": [{"tool": "send_message", "then": "allow", "limit": each} for each in limits]})

    assert compare(config(old), config(new)).loosens == loosens
