"""Decides when `watch` begins a turn and how many items it sends, so that the queue never runs out.

A turn pulls the answers, trains, and sends the next batch. `watch` cannot see or fill the queue during a
step, so before each step the queue must hold all that the team can answer meanwhile. The `queue` counts the
tasks that nobody has answered or skipped, since only those are work for everyone. Nothing here reads a clock
or a server.
"""

from collections import deque
from enum import Enum, auto
from math import ceil
from typing import NamedTuple

from alloop.loop.watching.team import FEWEST_GAPS, Team


class Step(Enum):
    PULL = auto()
    TRAIN = auto()
    CURVE = auto()
    PICK = auto()  # score the pool, and send the batch
    COLD_START = auto()  # the same without a model
    DRAW = auto()  # send a random batch, which needs no pass over the pool


# A step is assumed to take this many seconds until it has been timed. The first training also loads the
# libraries and the encoder.
GUESSES = {
    Step.PULL: 2.0,
    Step.TRAIN: 60.0,
    Step.CURVE: 60.0,
    Step.PICK: 15.0,
    Step.COLD_START: 15.0,
    Step.DRAW: 8.0,
}
REMEMBERED = 5  # A step is expected to take as long as the slowest of its last so many runs.
MARGIN = 2.0  # The queue is planned to last this many times as long as the steps are expected to take.
LEAST_MARGIN = 1.5  # With a smaller margin than this, a step is left out in favour of a quicker batch.
LOOK_SECONDS = 3.0  # the time between looks at the server, once a turn may be due at any moment
CURVE_SHARE = 0.2  # Curves that need a larger batch get at most this share of the team's working time.
# A curve's time is scaled with the labels by at most this factor, since an early curve is mostly fixed costs.
MOST_GROWTH = 3.0


class Refill(NamedTuple):
    """The size of the next batch, and whether it leaves time to measure the curve afterwards."""

    size: int
    then_curve: bool


class Plan:
    def __init__(self, k: int, ready: float, interval: float) -> None:
        self._k, self._ready, self._interval = k, ready, interval
        self._look = min(interval, LOOK_SECONDS)
        self._guesses = dict(GUESSES)
        self._timed: dict[Step, deque[float]] = {step: deque(maxlen=REMEMBERED) for step in Step}
        self._put_off = False  # whether the last turn left out its training
        self._forecast = False  # whether the next pick is the first since `expect_picks`
        self._encoding = 0.0  # the extra seconds that this pick needs for items that are not cached yet
        self._labels_in_curve = 0
        self.owes_curve = False  # whether the model is newer than the curve
        # These three follow the project, and are set after each pull.
        self.team = Team(people=1, pace=0.0, known=False)
        self.labels = 0
        self.may_stop = False  # whether the next curve's advice may be to stop

    # How long the steps take

    def took(self, step: Step, seconds: float) -> None:
        if step is Step.PICK and self._forecast:
            # This pick has encoded the pool, so the forecast predicts the next one better than its time does.
            self._forecast, self._encoding = False, 0.0
            return
        self._timed[step].append(seconds)
        if step is Step.TRAIN:
            self.owes_curve = True
        elif step is Step.CURVE:
            self.owes_curve, self._labels_in_curve = False, self.labels

    def broke_off_curve(self, seconds: float) -> None:
        """Allow more time for the next try, so that a curve of any length is finished in the end."""
        self._timed[Step.CURVE].append(MARGIN * seconds)

    def expect_picks(self, first: float, later: float) -> None:
        """Replace the measured times of picks with a forecast for the `first` pass and for `later` ones."""
        self._timed[Step.PICK].clear()
        self._guesses[Step.PICK] = later + GUESSES[Step.PICK]
        self._forecast, self._encoding = True, max(0.0, first - later)

    def _seconds(self, *steps: Step) -> float:
        return sum(map(self._expected, steps))

    def _expected(self, step: Step) -> float:
        seconds = max(self._timed[step], default=self._guesses[step])
        if step is Step.CURVE and self._labels_in_curve:
            return seconds * min(MOST_GROWTH, max(1.0, self.labels / self._labels_in_curve))
        if step is Step.DRAW:  # The first draws are misleadingly quick, since no model makes suggestions yet.
            return max(seconds, self._guesses[step])
        return seconds + (self._encoding if step is Step.PICK else 0)

    # When a turn is due

    def _lasting(self, seconds: float) -> float:
        """Return the length of a queue that lasts so many seconds.

        Each person also has one task locked, and may be about to finish another.
        """
        return 2 * self.team.people + MARGIN * self.team.pace * seconds

    @property
    def curve_first(self) -> bool:
        """Whether the curve is measured before the batch, which pays only if its advice may be to stop."""
        whole = self._look + self._seconds(Step.PULL, Step.TRAIN, Step.CURVE, Step.PICK)
        return self.may_stop and (self._ready == 1 or self._lasting(whole) <= self._k)

    @property
    def _turn(self) -> list[Step]:
        """The steps between a pull and the next batch."""
        return [Step.TRAIN, Step.CURVE, Step.PICK] if self.curve_first else [Step.TRAIN, Step.PICK]

    @property
    def lead(self) -> float:
        """Seconds from the moment that a turn is due until its batch is on the server."""
        if self.team.known:
            return self._look + self._seconds(Step.PULL, *self._turn)
        # While the pace is only assumed, the queue is kept short until a pull has shown the real pace. The
        # time is fixed, since a slow pull would otherwise bring a slow team a needless second batch.
        return self._look + GUESSES[Step.PULL] + GUESSES[Step.DRAW]

    @property
    def due_at(self) -> int:
        """The length of the queue at which a turn begins."""
        by_share = (1 - self._ready) * self._k
        return int(max(by_share, self._lasting(self.lead) if self._ready < 1 else 0) + 1e-9)

    def wait(self, queue: int) -> float:
        """Return the seconds until the next look: about as long as the queue takes to fall to `due_at`."""
        if self._ready == 1 or not self.team.pace:
            return self._interval
        spare = queue - self.due_at
        return min(self._interval, self._look + spare / self.team.pace) if spare > 0 else 0.0

    # What a turn does

    def is_short(self, queue: int, *steps: Step) -> bool:
        """Say whether the queue might run out during these steps. It is too late for one that already has."""
        spare = queue - self.team.people
        return self._ready < 1 and 0 < spare < LEAST_MARGIN * self.team.pace * self._seconds(*steps)

    def breaks_off_curve(self, queue: int) -> bool:
        """Say whether to break off the curve for a turn.

        This is asked between the curve's fits, whose number jumps once there are enough labels to estimate
        the gain.
        """
        return self._ready < 1 and queue <= self.due_at

    def puts_off_training(self, queue: int) -> bool:
        """Say whether this turn sends its batch without training first. No two turns in a row do."""
        self._put_off = not self._put_off and self.is_short(queue, *self._turn)
        return self._put_off

    def refill(self, queue: int, sending: Step) -> Refill:
        """Size the next batch: `k` items, or more if that many would not last until the batch after it."""
        if self._ready == 1:
            return Refill(self._k, self.owes_curve)
        team, curve = self.team, self._seconds(Step.CURVE)
        left = max(0.0, queue - team.pace * self._seconds(sending))

        def filling(wanted: float) -> int:
            # Add a few items, so that the next turn is not due at once, or before answers have shown the
            # pace.
            beyond = 1 if team.known else team.people + FEWEST_GAPS
            return max(self._k, ceil(wanted - left) + beyond)

        encoded_by_then = self._encoding if sending is Step.PICK and team.known else 0
        for_turn = self._lasting(self.lead - encoded_by_then)
        for_curve = for_turn + LEAST_MARGIN * team.pace * curve
        longest = max(self._timed[Step.CURVE], default=curve)
        overdue = CURVE_SHARE * (self.labels - self._labels_in_curve) >= team.pace * longest
        if self.owes_curve and ((overdue and team.known) or filling(for_curve) == filling(for_turn)):
            return Refill(filling(for_curve), then_curve=True)
        return Refill(filling(for_turn), then_curve=False)
