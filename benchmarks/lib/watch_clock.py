"""Runs `watch`'s plan on a simulated clock, with a queue that behaves like Label Studio's labeling stream."""

import heapq
import random
from collections import defaultdict, deque
from dataclasses import dataclass, field

from alloop.loop.watching.plan import Plan, Step
from alloop.loop.watching.team import RECENT, team_of
from alloop.loop.watching.watch import PULL_SHARE

BREAK_EVERY, BREAK_SECONDS = 120, (10, 40)  # each person's own breaks, on average and as a range
LUNCH_EVERY, LUNCH_SECONDS = 240, 30  # everyone stops, and comes back in the same second
GAIN_LABELS = 240


@dataclass(frozen=True)
class Times:
    """The seconds that each step of `watch` takes for one task."""

    pull: float
    train: float
    curve: float
    pick: float
    draw: float
    cold_start: float
    loading: float = 0  # added to the first training
    encoding: float = 0  # added to the first pick by a model
    gain: float = 0  # added to the curve, once there are labels enough to estimate the gain


@dataclass(eq=False)
class Task:
    wanted: int  # how many people should answer it
    labels_seen: int  # how many labels the model had that picked it
    done_by: set = field(default_factory=set)
    answers: int = 0
    locks: int = 0


def next_start(moment, random_source, seconds):
    """Return the time at which someone who finished an item at this moment asks for the next one."""
    if random_source.random() < seconds / BREAK_EVERY:
        moment += random_source.uniform(*BREAK_SECONDS)
    back = moment - moment % LUNCH_EVERY + LUNCH_EVERY
    return back if back - moment < LUNCH_SECONDS else moment


class Campaign:
    """Each step's time is drawn anew from 1 to `erratic` times its own, and an item takes `seconds`."""

    def __init__(self, times, people, seed, *, seconds=2.0, erratic=1.0, overlap=0.0, skips=0.0, **orders):
        self.times, self.people, self.seconds, self.erratic = times, people, seconds, erratic
        self.overlap, self.skips, self.random = overlap, skips, random.Random(seed)
        self.orders = {"k": 20, "ready": 0.8, "interval": 15} | orders
        self.now, self.open, self.holds, self.events = 0.0, [], {}, []
        self.answered_at = defaultdict(lambda: deque(maxlen=RECENT + 1))
        self.queue, self.labels, self.labels_seen, self.encoded = 0, 0, 0, False
        self.empty, self.sizes, self.drawn, self.depths, self.unseen = 0, [], 0, [], []
        self.trainings = self.curves = 0

    # The annotators

    def pass_time(self, seconds):
        end = self.now + seconds
        while self.events and self.events[0][0] <= end:
            self.now, person = heapq.heappop(self.events)
            heapq.heappush(self.events, (self._act(person), person))
        self.now = end

    def _act(self, person):
        """Save this person's answer and lock their next task. Return the time at which they act again."""
        if task := self.holds.pop(person, None):
            skips = self.random.random() < self.skips
            task.locks, task.answers = task.locks - 1, task.answers + (not skips)
            self.queue -= not task.done_by
            task.done_by.add(person)
            self.answered_at[person].append(self.now)
            if task.answers == 1 and not skips:
                self.unseen.append(self.labels - task.labels_seen)
                self.labels += 1
            if task.answers == task.wanted:
                self.open.remove(task)
        self.depths.append(self.queue)
        free = (t for t in self.open if person not in t.done_by and t.answers + t.locks < t.wanted)
        if not (task := next(free, None)):
            self.empty += 1
            return self.now + 10  # and reloads the page
        task.locks, self.holds[person] = task.locks + 1, task
        return next_start(self.now, self.random, self.seconds) + self.seconds * self.random.uniform(0.5, 1.5)

    # The steps of `Watch`, in its order

    def _spend(self, seconds):
        self.pass_time(seconds := seconds * self.erratic ** self.random.random())
        return seconds

    def run(self, batches):
        """Send so many batches. A second call stands for a restart of `watch`, which forgets its plan."""
        plan, next_pull, loading, forecast = Plan(**self.orders), 0.0, self.times.loading, False
        end = len(self.sizes) + batches
        while len(self.sizes) < end:
            if self.queue <= plan.due_at or self.now >= next_pull:
                queue, plan.labels = self.queue, self.labels
                plan.team = team_of(self.answered_at, logins=self.people + 1)
                plan.took(Step.PULL, seconds := self._spend(self.times.pull))
                next_pull = self.now - seconds + seconds / PULL_SHARE
                if queue <= plan.due_at:
                    if plan.labels > self.labels_seen and not plan.puts_off_training(queue):
                        plan.took(Step.TRAIN, self._spend(self.times.train + loading))
                        self.labels_seen, self.trainings, loading = plan.labels, self.trainings + 1, 0
                    if self.labels_seen and not forecast and not plan.is_short(self.queue, Step.PICK):
                        slowdown, forecast = self.erratic ** self.random.random(), True
                        plan.expect_picks(slowdown * self._pick_seconds(), slowdown * self.times.pick)
                    self._refill(plan)
            self.pass_time(plan.wait(self.queue))
        return self

    def _pick_seconds(self):
        return self.times.pick + (0 if self.encoded else self.times.encoding)

    def _refill(self, plan):
        picking = Step.PICK if self.labels_seen else Step.COLD_START
        step = Step.DRAW if plan.is_short(self.queue, picking) else picking
        size, then_curve = plan.refill(self.queue, step)
        seconds = {Step.DRAW: self.times.draw, Step.COLD_START: self.times.cold_start}
        plan.took(step, self._spend(seconds.get(step, self._pick_seconds())))
        self.encoded |= step is Step.PICK
        self.drawn += size * (step is Step.DRAW)
        self.open += [Task(1 + (self.random.random() < self.overlap), self.labels_seen) for _ in range(size)]
        if not self.sizes:
            self.events = [(self.now, person) for person in range(self.people)]
        self.sizes.append(size)
        self.queue += size
        if then_curve:
            self._extend_curve(plan)

    def _extend_curve(self, plan):
        """Work in fits as long as a training. Unlike the real curve, it keeps none if it is broken off."""
        work, started = self.times.curve + self.times.gain * (plan.labels >= GAIN_LABELS), self.now
        while work > 0:
            if plan.breaks_off_curve(self.queue):
                plan.broke_off_curve(self.now - started)
                return
            self._spend(min(work, self.times.train))
            work -= self.times.train
        plan.took(Step.CURVE, self.now - started)
        self.curves += 1
