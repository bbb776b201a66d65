"""Where a reader of the record resumes. A restored record uses positions again, so a number alone may not say."""

import re
from typing import NamedTuple

from doorward.api.client import OperatorApi
from doorward.errors import InvalidInput
from doorward.times import parse_moment
from doorward.words import _


class ResumePoint(NamedTuple):
    position: int
    restore: str | None  # names the latest restore of the record that was read


def parse_resume_point(text: str) -> ResumePoint:
    found = re.fullmatch(r"([0-9]{1,18})(?:@([0-9]+))?", text.strip())
    if found is None:
        raise InvalidInput(_("it should be a row's `resume` or `position`, or 0."))
    return ResumePoint(int(found[1]), found[2])


def check_restores(api: OperatorApi, point: ResumePoint) -> str | None:
    """Raises unless what was read up to there is part of this record. Gives the name of its latest restore."""
    events = api.history({"kinds": ["daemon"], "search": "Restored from a backup", "after": 0, "limit": 1000})
    restores = [event for event in events if "revived" in event["arguments"]]
    if not restores:
        return None
    names = [None, *(str(round(parse_moment(event["time"]) * 1000)) for event in restores)]
    if point.restore == names[-1]:
        return names[-1]
    last_shared = 0
    if point.restore in names:
        next_restore = restores[names.index(point.restore)]
        last_shared = int(next_restore["arguments"]["head"].partition(":")[0])
    if point.position > last_shared:
        message = _(
            "The record was restored from a backup, so position {position} may now be another row's. "
            "Start again with --after 0, and from then on give the last row's `resume`."
        )
        raise InvalidInput(message.format(position=point.position))
    return names[-1]
