"""How fast a team empties the queue if all its members work at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

ASSUMED_SECONDS = 2.0  # for an item, until the team has shown its own pace
MOST_ASSUMED = 5  # people expected because they have a login. A large server's other users never come
FEWEST_GAPS = 3  # between answers, for a pace to count as known
LATEST, RECENT = 10, 100  # answers of one person that their pace is taken from
SHORTEST_SECONDS = 0.5  # answers that follow each other faster come from a script


@dataclass(frozen=True)
class Team:
    people: int
    pace: float  # items a second
    known: bool  # whether the pace was measured, and not assumed


def team_of(answered_at: Mapping[str, Sequence[float]], logins: int) -> Team:
    """`answered_at` has the times of each person's answers and skips, in seconds.

    Someone who is on a break counts in full, since they come back without warning. So does someone who
    has a login and has yet to start, at their colleagues' pace. One of several logins is taken to be the
    lead's, who does not annotate.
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
    """A median leaves out the breaks. A rise in pace counts at once, and a fall only when it has lasted."""
    return max(SHORTEST_SECONDS, min(median(gaps[-LATEST:]), median(gaps)))
