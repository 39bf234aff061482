"""`watch`: the loop with nobody at the keyboard. It holds the project's lock only while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep

from alloop.acquisition.registry import strategy_for
from alloop.errors import AlloopError, PassingError, UsageError
from alloop.evaluation.rare_classes import FEWEST_TESTED
from alloop.loop.holdout import due_and_reserve
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull, studio_channel
from alloop.loop.rounds.sending import cut_off_round
from alloop.loop.screening import screening
from alloop.loop.status import current_outlook, status
from alloop.loop.store import Store
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.results import Watched
from alloop.settings import Settings
from alloop.store.deletions import unsettled_notes
from alloop.store.folder import Folder
from alloop.store.names import Lane, PickedBy, Source
from alloop.store.snapshot import ItemState, Snapshot
from alloop.studio.failures import AGAIN, AddressError, TokenError
from alloop.wording import count, metric_name

PULL_SHARE = 0.1  # of the time, the most that pulls take while no batch is due
HEAD_START = 2.0  # the next batch is begun this many of its own durations before annotators would run dry
LONGEST_WAIT = 300  # seconds between tries while the server is away
REFUSALS = 10  # of the token, with no success in between, show that it is really no longer good
FIRST_REFUSALS = 3  # are enough while the token and the address have never worked
NEARLY_SETTLED = 0.04  # the share of predictions that a batch changed
FEWEST_TEST_LABELS = 100  # a score on fewer reaches a target by luck


@dataclass(frozen=True)
class Orders:
    k: int
    budget: int | None
    target: float | None
    heed_advice: bool
    ready: float
    interval: float
    recall: float | None = None

    def __post_init__(self) -> None:
        if self.k < 1 or (self.budget is not None and self.budget < 1):
            raise UsageError("`--k` and `--budget` must each be at least 1.")
        if not (0 < self.ready <= 1 and (self.target is None or 0 < self.target <= 1)):
            raise UsageError(
                "`--ready` and `--target` are shares above 0 and at most 1, such as 0.9 for 90%."
            )
        if self.recall is not None and not 0 < self.recall <= 1:
            raise UsageError("`--target-recall` is a share above 0 and at most 1, such as 0.95 for 95%.")
        if not 0 < self.interval <= 86_400:
            raise UsageError("`--interval` is a number of seconds, above 0 and up to a day's.")


class Watch:
    def __init__(self, folder: Folder, orders: Orders, say: Callable[[str], None]) -> None:
        self._folder, self._orders, self._say = folder, orders, say
        self._batches = 0
        self._noted: set[str] = set()
        self._trouble: str | None = None
        self._refusals, self._has_worked = 0, False
        self._answers: int | None = None  # on the server, at the last pull
        self._first: tuple[float, int] | None = None  # a time and the answers then, for the annotators' pace
        self._next_pull, self._server = 0.0, ""
        self._turn_seconds = 0.0  # what retraining and picking took last time
        self._waiting = self._due_at = 0

    def run(self) -> Watched:
        wait, store = self._orders.interval, Store(self._folder)
        strategy_for(store.task, self._settings(store).acquire.strategy or store.task.default_strategy)
        if self._orders.target and not (len(store.snapshot.test_items) or _test_is_open(store)):
            raise UsageError("`--target` needs a test set, and this project has none. Use `--budget`.")
        while True:
            try:
                if reason := self._step():
                    return Watched(reason, self._batches, status(Store(self._folder)))
                if self._trouble:
                    self._say("Carrying on.")
                self._trouble, wait = None, self._orders.interval
                self._refusals = 0
            except (PassingError, TokenError, AddressError) as error:
                if self._gives_up(error):
                    raise
                if str(error) != self._trouble:
                    self._say(f"Waiting, and will try again. {str(error).replace(f' {AGAIN}', '')}")
                self._trouble, self._answers = str(error), None
                wait = min(1.5 * wait, max(LONGEST_WAIT, self._orders.interval), 10 * self._orders.interval)
            sleep(wait)

    def _settings(self, store: Store) -> Settings:
        return store.settings.changed(
            {"acquire.strategy": PickedBy.RELEVANCE if self._orders.recall else None}
        )

    def _left(self, store: Store) -> int:
        """How many items are worth sending. The test lane's reserve is not, unless all are screened."""
        if self._settings(store).acquire.strategy == PickedBy.RELEVANCE:
            return int((store.snapshot.pooled["state"] == ItemState.UNLABELED).sum())
        return len(store.snapshot.having(ItemState.UNLABELED, Lane.TRAIN))

    def _gives_up(self, error: AlloopError) -> bool:
        # An address that has worked is right: what answers there now is a proxy whose server is away.
        if isinstance(error, PassingError) or (isinstance(error, AddressError) and self._has_worked):
            return False
        self._refusals += 1
        return self._refusals >= (REFUSALS if self._has_worked else FIRST_REFUSALS)

    def _step(self) -> str | None:
        """Why it is time to stop, if it is."""
        store = Store(self._folder)
        channel = studio_channel(store)
        if not self._has_worked:
            channel.client.check()
            self._refusals, self._has_worked = 0, True
        answers, self._server = channel.answer_count(store.state), channel.client.server.name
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

    def _pull(self, store: Store, answers: int) -> None:
        started = monotonic()
        if store.state.studio_rounds:
            pulled = pull(store, studio_channel(store))
            if pulled.new or pulled.changed or pulled.skipped or pulled.no_class:
                changed = f", {pulled.changed:,} changed" if pulled.changed else ""
                self._say(f"Pulled {count(pulled.new, 'new label')}{changed}, {pulled.out:,} still out.")
            self._notes(pulled.notes)
        self._answers = answers
        self._next_pull = started + (monotonic() - started) / PULL_SHARE

    def _act(self, workspace: Workspace, answers: int) -> str | None:
        if cut_off_round(workspace.snapshot):
            self._send(workspace, self._orders.k)
        room = self._room(workspace)
        self._measure(workspace.snapshot, answers, room)
        if self._waiting > self._due_at:
            return None
        started, snapshot, model = monotonic(), workspace.snapshot, workspace.state.model
        stale = snapshot.model_is_stale or bool(model and model.test_items != len(snapshot.test_items))
        # Annotators need only the model. The curve comes first only where its advice may be to stop.
        near_the_end = model and model.changed is not None and model.changed < NEARLY_SETTLED
        curve_waits = stale and not (self._orders.heed_advice and near_the_end)
        if curve_waits:
            retrain(workspace, None, [], arms=False)
        elif stale:
            self._retrain(workspace)
        if not (reason := self._reason_to_stop(workspace, room)):
            self._send(workspace, min(room, self._orders.k))
            self._turn_seconds = monotonic() - started
        if curve_waits:
            self._retrain(workspace, workspace.model())
        if reason:
            return reason
        self._measure(workspace.snapshot, answers, self._room(workspace))
        return None

    def _room(self, store: Store) -> int:
        """How many more items may be sent."""
        budget, left = self._orders.budget, self._left(store)
        paid = [ItemState.LABELED, ItemState.NO_CLASS, ItemState.TIED, ItemState.OUT]
        spent = int(store.snapshot.items["state"].isin(paid).sum())
        return left if budget is None else max(0, min(left, budget - spent))

    def _measure(self, snapshot: Snapshot, answers: int, room: int) -> None:
        """How many tasks are left to answer, and at how many the next step is due."""
        here = [
            round_.number
            for round_ in snapshot.state.rounds
            if round_.to == Source.LABEL_STUDIO and round_.studio and round_.studio.server == self._server
        ]
        rounds = snapshot.waiting["round"]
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

    def _retrain(self, workspace: Workspace, fitted: Model | None = None) -> None:
        result, metric = retrain(workspace, None, [], fitted=fitted), workspace.task.metric.name
        score = f", test {metric_name(metric)} {result.metrics[metric]:.1%}" if result.metrics else ""
        self._say(f"Trained on {count(result.labels, 'label')}{score}.")
        if result.screening:
            self._say(result.screening.statement.partition(" It takes")[0])
        if gain := result.estimate:
            self._say(
                f"Estimated gain over random: {100 * gain.gain:+.1f} points "
                f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
            )
        self._notes(result.notes)

    def _reason_to_stop(self, store: Store, room: int) -> str | None:
        model, orders = store.state.model, self._orders
        enough = FEWEST_TEST_LABELS if _test_is_open(store) else 1
        score = model.metrics.get(store.task.metric.name, 0) if model and model.test_items >= enough else 0
        if model and model.positives is not None and model.positives < FEWEST_TESTED:
            score = 0
        if orders.target and score >= orders.target:
            return "target"
        found = screening(store.snapshot, store.task) if orders.recall else None
        if found and (found.recall or 0) >= (orders.recall or 0):
            return "recall"
        if not room:
            return "budget" if self._left(store) else "pool"
        outlook = current_outlook(store.snapshot, store.task)
        # The advice is about the model, and screening goes on until the positives are found.
        heeded = orders.heed_advice and self._settings(store).acquire.strategy != PickedBy.RELEVANCE
        return "advice" if heeded and outlook and outlook.stop else None

    def _send(self, workspace: Workspace, k: int) -> None:
        sent = acquire(workspace, self._settings(workspace), k, studio_channel(workspace, workspace.model))
        self._batches += 1
        self._say(f"Round {sent.round}: {count(sent.count, 'item')} sent to {sent.sent_to}")
        self._notes([note for note in sent.notes if "is still open" not in note])  # as is the plan here
        for note in unsettled_notes(workspace.snapshot.log):  # with every batch, until the user has decided
            self._say(f"Note: {note}")

    def _notes(self, notes: list[str]) -> None:
        for note in notes:
            if note not in self._noted:
                self._noted.add(note)
                self._say(f"Note: {note}")


def _test_is_open(store: Store) -> bool:
    """Whether more test labels are on their way."""
    due, _ = due_and_reserve(store.snapshot, store.settings.data.test_size)
    return bool(len(due) or len(store.snapshot.having(ItemState.OUT, Lane.TEST)))
