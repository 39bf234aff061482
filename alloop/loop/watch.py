"""`watch`: the loop with nobody at the keyboard. It holds the project's lock only while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep

from alloop.errors import PassingError, UsageError
from alloop.loop.acquire import acquire
from alloop.loop.holdout import due_and_reserve
from alloop.loop.pull import pull, studio_channel
from alloop.loop.retrain import retrain
from alloop.loop.sending import cut_off_round
from alloop.loop.status import current_outlook, status
from alloop.loop.workspace import Workspace
from alloop.results import Watched
from alloop.store.folder import Folder
from alloop.store.schema import LABEL_STUDIO, TEST, TRAIN
from alloop.store.snapshot import ItemState
from alloop.wording import count, metric_name

PULL_SHARE = 0.1  # of the time, the most that pulls take while no batch is due
HEAD_START = 2.0  # the next batch is begun this many of its own durations before annotators would run dry
LONGEST_WAIT = 300  # seconds between tries while the server is away
FEWEST_TEST_LABELS = 100  # a score on fewer reaches a target by luck


@dataclass(frozen=True)
class Orders:
    k: int
    budget: int | None
    target: float | None
    heed_advice: bool
    ready: float
    interval: float

    def __post_init__(self) -> None:
        if self.k < 1 or (self.budget is not None and self.budget < 1):
            raise UsageError("`--k` and `--budget` must each be at least 1.")
        if not (0 < self.ready <= 1 and (self.target is None or 0 < self.target <= 1)):
            raise UsageError(
                "`--ready` and `--target` are shares above 0 and at most 1, such as 0.9 for 90%."
            )
        if not 0 < self.interval <= 86_400:
            raise UsageError("`--interval` is a number of seconds, above 0 and up to a day's.")


class Watch:
    def __init__(self, folder: Folder, orders: Orders, say: Callable[[str], None]) -> None:
        self._folder, self._orders, self._say = folder, orders, say
        self._batches = 0
        self._noted: set[str] = set()
        self._trouble: str | None = None
        self._answers: int | None = None  # on the server, at the last pull
        self._first: tuple[float, int] | None = None  # a time and the answers then, for the annotators' pace
        self._next_pull, self._server = 0.0, ""
        self._turn_seconds = 0.0  # what retraining and picking took last time
        self._waiting = self._due_at = 0

    def run(self) -> Watched:
        wait, workspace = self._orders.interval, Workspace(self._folder)
        if self._orders.target and not (len(workspace.snapshot.test_items) or _test_is_open(workspace)):
            raise UsageError("`--target` needs a test set, and this project has none. Use `--budget`.")
        while True:
            try:
                if reason := self._step():
                    return Watched(reason, self._batches, status(Workspace(self._folder)))
                if self._trouble:
                    self._say("Carrying on.")
                self._trouble, wait = None, self._orders.interval
            except PassingError as error:
                if str(error) != self._trouble:
                    self._say(f"Waiting, and will try again. {error}")
                self._trouble, self._answers = str(error), None
                wait = min(1.5 * wait, max(LONGEST_WAIT, self._orders.interval), 10 * self._orders.interval)
            sleep(wait)

    def _step(self) -> str | None:
        """Why it is time to stop, if it is."""
        workspace = Workspace(self._folder)
        channel = studio_channel(workspace)
        answers, self._server = channel.answer_count(workspace.state), channel.client.server.name
        self._first = self._first or (monotonic(), answers)
        if self._answers is not None:
            # A deleted task changes no count of answers, so it takes the occasional pull to notice.
            due = answers != self._answers and self._waiting - (answers - self._answers) <= self._due_at
            if not due and monotonic() < self._next_pull:
                return None
        with self._folder.writing():
            workspace = Workspace(self._folder)
            self._pull(workspace, answers)
            return self._act(workspace, answers)

    def _pull(self, workspace: Workspace, answers: int) -> None:
        started = monotonic()
        if workspace.state.studio_rounds:
            pulled = pull(workspace, studio_channel(workspace))
            if pulled.new or pulled.changed or pulled.skipped:
                self._say(f"Pulled {count(pulled.new, 'new label')}, {pulled.out:,} still out.")
            self._notes(pulled.notes)
        self._answers = answers
        self._next_pull = started + (monotonic() - started) / PULL_SHARE

    def _act(self, workspace: Workspace, answers: int) -> str | None:
        if cut_off_round(workspace):
            self._send(workspace, self._orders.k)
        room = self._room(workspace)
        self._measure(workspace, answers, room)
        if self._waiting > self._due_at:
            return None
        started = monotonic()
        if workspace.model_is_stale() or self._score_is_stale(workspace):
            self._retrain(workspace)
        if reason := self._reason_to_stop(workspace, room):
            return reason
        self._send(workspace, min(room, self._orders.k))
        self._turn_seconds = monotonic() - started
        self._measure(workspace, answers, self._room(workspace))
        return None

    def _room(self, workspace: Workspace) -> int:
        """How many more items may be sent."""
        snapshot, budget = workspace.snapshot, self._orders.budget
        # The test lane's reserve is not worth labelling for its own sake.
        left = len(snapshot.having(ItemState.UNLABELED, TRAIN))
        spent = int(snapshot.items["state"].isin([ItemState.LABELED, ItemState.TIED, ItemState.OUT]).sum())
        return left if budget is None else max(0, min(left, budget - spent))

    def _measure(self, workspace: Workspace, answers: int, room: int) -> None:
        """How many tasks are left to answer, and at how many the next step is due."""
        here = [
            round_.number
            for round_ in workspace.state.rounds
            if round_.to == LABEL_STUDIO and round_.studio and round_.studio.server == self._server
        ]
        rounds = workspace.snapshot.waiting["round"]
        self._waiting = int(rounds.isin(here).sum())
        self._notes(
            [
                f"Round {number} is out elsewhere. It counts towards the budget, and is not waited for."
                for number in sorted(set(rounds) - set(here))
            ]
        )
        assert self._first is not None
        pace = (answers - self._first[1]) / max(monotonic() - self._first[0], 1e-9)
        by_pace = min(HEAD_START * self._turn_seconds * pace, self._orders.k / 2)
        by_share = (1 - self._orders.ready) * self._orders.k
        # With nothing more to send, there is no hurry: the last model should have every label.
        self._due_at = int(max(by_share, by_pace if self._orders.ready < 1 else 0) + 1e-9) if room else 0

    def _score_is_stale(self, workspace: Workspace) -> bool:
        model = workspace.state.model
        return model is not None and model.test_items != len(workspace.snapshot.test_items)

    def _retrain(self, workspace: Workspace) -> None:
        result, metric = retrain(workspace, None, []), workspace.task.metric
        score = f", test {metric_name(metric)} {result.metrics[metric]:.1%}" if result.metrics else ""
        self._say(f"Trained on {count(result.labels, 'label')}{score}.")
        if gain := result.estimate:
            self._say(
                f"Estimated gain over random: {100 * gain.gain:+.1f} points "
                f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
            )
        self._notes(result.notes)

    def _reason_to_stop(self, workspace: Workspace, room: int) -> str | None:
        model, orders = workspace.state.model, self._orders
        enough = FEWEST_TEST_LABELS if _test_is_open(workspace) else 1
        score = model.metrics.get(workspace.task.metric, 0) if model and model.test_items >= enough else 0
        if orders.target and score >= orders.target:
            return "target"
        if not room:
            return "budget" if len(workspace.snapshot.having(ItemState.UNLABELED, TRAIN)) else "pool"
        outlook = current_outlook(workspace)
        return "advice" if orders.heed_advice and outlook and outlook.stop else None

    def _send(self, workspace: Workspace, k: int) -> None:
        sent = acquire(workspace, workspace.settings, k, studio_channel(workspace))
        self._batches += 1
        self._say(f"Round {sent.round}: {count(sent.count, 'item')} sent to {sent.sent_to}")
        self._notes([note for note in sent.notes if "is still open" not in note])  # as is the plan here

    def _notes(self, notes: list[str]) -> None:
        for note in notes:
            if note not in self._noted:
                self._noted.add(note)
                self._say(f"Note: {note}")


def _test_is_open(workspace: Workspace) -> bool:
    """Whether more test labels are on their way."""
    return bool(len(due_and_reserve(workspace)[0]) or len(workspace.snapshot.having(ItemState.OUT, TEST)))
