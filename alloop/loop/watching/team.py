"""Estimates how fast a team empties the queue when all its members work at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

ASSUMED_SECONDS = 2.0  # An item is assumed to take this long until the team's pace is known.
# At most this many people are expected for having a login, since most users of a large server never come.
MOST_ASSUMED = 5
FEWEST_GAPS = 3  # A pace is known once there are this many intervals between answers.
# A person's pace is measured over their latest answers, and over a longer stretch of recent ones.
LATEST, RECENT = 10, 100
SHORTEST_SECONDS = 0.5  # Answers that follow each other faster than this come from a script.


@dataclass(frozen=True)
class Team:
    people: int
    pace: float  # items a second
    known: bool  # whether the pace was measured, and not assumed


def team_of(answered_at: Mapping[str, Sequence[float]], logins: int) -> Team:
    """Estimate the team from `answered_at`, the times in seconds of each person's answers and skips.

    Someone who is on a break counts in full, since they come back without warning. So does someone who has a
    login and has yet to start, at their colleagues' pace. One of several logins is taken to be the lead's,
    who does not annotate.
    """
    gaps = [[b - a for a, b in pairwise(sorted(times)[-RECENT - 1 :])] for times in answered_at.values()]
    people = max(len(gaps), min(logins - 1, MOST_ASSUMED), 1)
    pooled = [gap for each in gaps for gap in each]
    if len(pooled) < FEWEST_GAPS:
        return Team(people, people / ASSUMED_SECONDS, known=False)
    seconds = [_working_seconds(each) for each in gaps if len(each) >= FEWEST_GAPS]
    typical = median(seconds or [_working_seconds(pooled)])
    return Team(people, sum(1 / each for each in seconds) + (people - len(seconds)) / typical, known=True)


def _working_seconds(gaps: Sequence[float]) -> float:
    """Estimate a person's seconds for one item, with medians so that breaks do not count.

    A faster pace counts at once, and a slower one only when it has lasted.
    """
    return max(SHORTEST_SECONDS, min(median(gaps[-LATEST:]), median(gaps)))
