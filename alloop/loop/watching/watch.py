"""Runs the loop with nobody at the keyboard. It holds the project's lock only while it works."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic, sleep

from alloop.errors import AlloopError, PassingError
from alloop.loop.forecast import pass_seconds
from alloop.loop.open_cells import review_step
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull, studio_channel
from alloop.loop.rounds.sending import cut_off_round
from alloop.loop.status import is_out_of_date, status
from alloop.loop.store import Store
from alloop.loop.suggesting.journal import store_left_answers
from alloop.loop.team.judging import judge_annotators
from alloop.loop.team.standing import annotators_of
from alloop.loop.training.retrain import retrain
from alloop.loop.watching.orders import Orders
from alloop.loop.watching.outages import Outages
from alloop.loop.watching.plan import LOOK_SECONDS, Plan, Step
from alloop.loop.watching.queue import answer_count, answer_times, queued, queued_rounds
from alloop.loop.watching.source import WatchedSource
from alloop.loop.watching.team import team_of
from alloop.loop.workspace import Workspace
from alloop.notes import Note, collecting, noted
from alloop.notes.batches import BatchNote
from alloop.report.team import standing_out
from alloop.results import Watched
from alloop.settings import Settings
from alloop.store.deletions import tell_unsettled
from alloop.store.folder import Folder
from alloop.store.names import ItemState, Lane
from alloop.studio.failures import AddressError, TokenError
from alloop.wording import count, duration, metric_name

PULL_SHARE = 0.1  # While no batch is due, pulls take at most this share of the time.
# While a batch is due, a language model gets new requests for at most this long before the training.
ASKING_SECONDS = 60.0
NEARLY_SETTLED = 0.04  # If a batch changed fewer predictions than this share, the next advice may be to stop.
# `acquire` warns of these, but `watch` sends a batch early, or before a training, on purpose.
AS_PLANNED = {BatchNote.ROUND_OPEN, BatchNote.NO_MODEL_YET, BatchNote.MODEL_IS_STALE, BatchNote.SMALLER_BATCH}


class _TurnIsDueError(Exception):
    """Raised to break off the curve when annotators need a new batch."""


class Watch:
    def __init__(self, folder: Folder, orders: Orders, say: Callable[[str], None]) -> None:
        self._folder, self._orders, self._say = folder, orders, say
        self._batches = 0
        self._said: set[str] = set()
        self._notes: list[Note] = []  # the notes that the steps have told, and that are yet to be printed
        self._outages = Outages(orders.interval, say)
        self._plan = Plan(orders.k, orders.ready, orders.interval)
        self._answers: int | None = None  # the server's count of answers at the last pull
        self._next_pull = self._lap_start = 0.0
        self._waiting = 0  # the length of the queue, by the project's own records
        self._queue = 0  # the same, less the answers that the last look found since that pull
        self._has_room = True
        self._forecast_for = 0  # the pool's size when a pass over it was last forecast
        self._source: WatchedSource | None = None
        self._pool_asked_after = -1  # the batches that had been sent when the source last got pool items

    def run(self) -> Watched:
        orders = self._orders
        orders.check(Store(self._folder))
        if orders.suggest is not None:
            self._source = WatchedSource(self._folder, orders.suggest, orders.most_requests, self._say)
        with collecting() as self._notes:
            reason = self._until_done()
            requests = self._source.requests if self._source else 0
            return Watched(reason, self._batches, noted(status)(Store(self._folder)), requests)

    def _until_done(self) -> str:
        wait = self._orders.interval
        while True:
            try:
                if reason := self._step():
                    return reason
                self._outages.succeeded()
                self._ask_meanwhile()
                wait = self._plan.wait(self._queue) if self._has_room else self._orders.interval
            except (PassingError, TokenError, AddressError) as error:
                wait, self._answers = self._outages.wait_after(error, wait), None
            sleep(wait)

    def _step(self) -> str | None:
        """Look at the server, and act if it is time to. Return the reason to stop, if there is one."""
        store = Store(self._folder)
        self._outages.check_once(lambda: studio_channel(store).client.check())
        self._lap()
        answers = self._look(store)
        # A deleted task does not change the count of answers, so only an occasional pull can notice it.
        if self._answers is not None and not self._is_due() and monotonic() < self._next_pull:
            return None
        with self._folder.writing():
            workspace = self._open()
            self._pull(workspace, answers)
            if not self._asks_before_training(workspace):
                return self._act(workspace)
        self._ask_before_training()
        with self._folder.writing():
            return self._act(self._open())

    def _open(self) -> Workspace:
        """Open the project, with any answers that a language model gave while the project was busy."""
        store_left_answers(self._folder)
        return Workspace(self._folder)

    def _asks_before_training(self, store: Store) -> bool:
        """Say whether a turn is due that has time to ask the language model about the new labels first."""
        if not (self._source and self._source.can_ask):
            return False
        self._measure(store)
        is_short = self._has_room and self._plan.is_short(self._queue, Step.TRAIN, Step.PICK)
        return self._is_due() and not is_short

    def _ask_before_training(self) -> None:
        """Cover the new labels. The time counts towards the training's, so later turns begin earlier."""
        assert self._source
        # No batch follows the last training, so that one can wait until every label is covered.
        deadline = monotonic() + ASKING_SECONDS
        self._source.ask(lambda: self._has_room and monotonic() > deadline, about_pool=False)
        self._say_notes()

    def _ask_meanwhile(self) -> None:
        """Once for each batch, ask the language model about more of the pool, until the next turn is due."""
        if not (self._source and self._source.can_ask) or self._pool_asked_after == self._batches:
            return
        store, next_look = Store(self._folder), monotonic() + LOOK_SECONDS

        def turn_is_due() -> bool:
            nonlocal next_look
            if monotonic() >= next_look:
                # If Label Studio cannot be reached, the next step says so.
                with suppress(AlloopError):
                    self._look(store)
                next_look = monotonic() + LOOK_SECONDS
            return self._is_due()

        if not turn_is_due():
            self._pool_asked_after = self._batches
            # Until a model can say which items are hard, the requests are saved.
            self._source.ask(turn_is_due, about_pool=store.state.model is not None)
            self._say_notes()

    def _look(self, store: Store) -> int:
        """Update the queue's length without a pull, and return the server's count of answers."""
        answers = answer_count(studio_channel(store).client, store.state)
        # A second answer to a task shortens no queue, so this errs on the safe side until the next pull.
        self._queue = max(0, self._waiting - (0 if self._answers is None else answers - self._answers))
        return answers

    def _is_due(self) -> bool:
        # With nothing more to send, there is no hurry: the last model should have every label.
        return self._queue <= (self._plan.due_at if self._has_room else 0)

    def _lap(self) -> float:
        """Return the seconds since the last call, so that a step's time includes the small work before it."""
        before, self._lap_start = self._lap_start, monotonic()
        return self._lap_start - before

    def _pull(self, store: Store, answers: int) -> None:
        started, channel = monotonic(), studio_channel(store)
        if store.state.studio_rounds:
            pulled = pull(store, channel)
            if pulled.new or pulled.changed or pulled.skipped or pulled.no_class:
                changed = f", {pulled.changed:,} changed" if pulled.changed else ""
                self._say(f"Pulled {count(pulled.new, 'new label')}{changed}, {pulled.out:,} still out.")
            self._say_notes()
        times = answer_times(store.snapshot, channel.client.server.name)
        self._plan.team = team_of(times, logins=len(channel.client.user_names()))
        self._answers = answers
        self._plan.took(Step.PULL, self._lap())
        self._next_pull = started + (monotonic() - started) / PULL_SHARE

    def _act(self, workspace: Workspace) -> str | None:
        """Take a turn if one is due. Return the reason to stop, if there is one."""
        plan = self._plan
        if cut_off_round(workspace.snapshot):
            self._send(workspace, self._orders.goal(workspace).settings, self._orders.k)
            self._lap()
        self._measure(workspace)
        if not self._is_due():
            return None
        stale, curve_first = is_out_of_date(workspace.snapshot), plan.curve_first
        cannot_wait = self._orders.goal(workspace).needs_calibration(workspace.snapshot)
        if stale and (
            cannot_wait or self._orders.reason_to_stop(workspace) or not plan.puts_off_training(self._queue)
        ):
            self._train(workspace)
            if curve_first:
                self._extend_curve(workspace)
        self._has_room = self._orders.room(workspace) > 0
        if self._queue and not self._has_room:  # The goal waits for the answers that are out.
            return self._orders.goal_reached(workspace)
        if not (reason := self._orders.reason_to_stop(workspace)) and self._refill(workspace):
            self._measure(workspace)
            try:
                self._extend_curve(workspace, lambda: self._mind_the_queue(workspace))
            except _TurnIsDueError:
                plan.broke_off_curve(self._lap())
            # There was no time to ask for the advice before the batch went out.
            reason = self._orders.reason_to_stop(workspace) if plan.may_stop and not curve_first else None
        if reason and plan.owes_curve:
            self._extend_curve(workspace)
        if not reason:
            self._measure(workspace)
            self._look(workspace)
        return reason

    def _refill(self, workspace: Workspace) -> bool:
        """Send the next batch, and return whether it leaves time for the curve."""
        plan, goal, pool = self._plan, self._orders.goal(workspace), len(workspace.snapshot.items)
        has_model = workspace.state.model is not None or workspace.learner.starting_model() is not None
        self._look(workspace)
        if has_model and self._forecast_for != pool and not plan.is_short(self._queue, Step.PICK):
            self._forecast(workspace)
            self._look(workspace)
        picking = Step.PICK if has_model else Step.COLD_START
        at_random = not goal.no_control and plan.is_short(self._queue, picking)
        step = Step.DRAW if at_random else picking
        refill = plan.refill(self._queue, step)
        size = min(self._orders.room(workspace), refill.size)
        settings = goal.settings.changed({"acquire.control": 1.0 if at_random else None})
        sent = self._send(workspace, settings, size)
        plan.took(step, self._lap())
        if at_random:
            self._say("They are drawn at random, since the queue would have run out during the picking.")
        if sent > self._orders.k:
            pace = f"{count(plan.team.people, 'annotator')} can answer {60 * plan.team.pace:,.0f} a minute"
            self._say(
                f"That is more than `--k`, to keep the queue filled: {pace}, and making a batch may take "
                f"{duration(plan.lead)}."
                if plan.team.known
                else "That is more than `--k`, to keep the queue filled until the annotators' pace is known."
            )
        return refill.then_curve

    def _forecast(self, workspace: Workspace) -> None:
        """Forecast the first pick, which encodes the pool and may take far longer than any step so far."""
        snapshot, sample = workspace.snapshot, workspace.settings.acquire.sample
        free = snapshot.having(ItemState.UNLABELED, Lane.TRAIN)
        candidates = free.nsmallest(sample * (len(workspace.state.rounds) + 1), "order") if sample else free
        if model := workspace.model():
            self._plan.expect_picks(*pass_seconds(snapshot, candidates, model.predict_all))
        self._forecast_for = len(snapshot.items)
        self._lap()

    def _measure(self, store: Store) -> None:
        """Update the plan from the project's records."""
        server, model = studio_channel(store).client.server.name, store.state.model
        self._queue = self._waiting = queued(store.snapshot, server)
        self._has_room = self._orders.room(store) > 0
        reviews = {round_.number for round_ in store.state.rounds if round_.review}
        here = set(queued_rounds(store.state, server))
        for number in sorted(set(store.snapshot.waiting["round"]) - here - reviews):
            BatchNote.OUT_ELSEWHERE.tell(round=number)
        if step := review_step(store.snapshot, store.task):
            BatchNote.NO_REVIEWS_SENT.tell(step=step)
        self._say_notes()
        self._plan.labels = len(store.snapshot.training_items)
        if model and model.changed is not None:  # Only a training with its curve measures this.
            self._plan.may_stop = self._orders.heed_advice and model.changed < NEARLY_SETTLED

    def _train(self, workspace: Workspace) -> None:
        result, metric = retrain(workspace, arms=False), workspace.task.metric.name
        self._plan.took(Step.TRAIN, self._lap())
        score = f", test {metric_name(metric)} {result.metrics[metric]:.1%}" if result.metrics else ""
        self._say(f"Trained on {count(result.labels, 'label')}{score}.")
        if progress := self._orders.goal(workspace).progress(workspace.snapshot, brief=True):
            self._say(progress.statement)
        if result.finish:
            self._say(result.finish.statement)
        self._say_notes()

    def _mind_the_queue(self, store: Store) -> None:
        self._look(store)
        if self._has_room and self._plan.breaks_off_curve(self._queue):
            raise _TurnIsDueError

    def _extend_curve(self, workspace: Workspace, before_fit: Callable[[], None] = lambda: None) -> None:
        # The annotators are compared first, in a commit of its own, since a fast team's curve is often broken
        # off.
        trials = workspace.trials()
        trials.before_fit = before_fit
        judge_annotators(trials)
        with workspace.change():
            pass
        self._say_notes(*standing_out(annotators_of(workspace.snapshot, workspace.task)[0]))
        # A stored model is reused only if it has seen these very labels.
        fitted = None if workspace.snapshot.model_is_stale else workspace.model()
        result = retrain(workspace, fitted=fitted, before_fit=before_fit)
        self._plan.took(Step.CURVE, self._lap())
        if gain := result.estimate:
            self._say(
                f"Estimated gain over random: {100 * gain.gain:+.1f} points "
                f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
            )
        self._say_notes()

    def _send(self, workspace: Workspace, settings: Settings, k: int) -> int:
        sent = acquire(workspace, settings, k, studio_channel(workspace, workspace.model))
        self._batches += 1
        self._say(f"Round {sent.round}: {count(sent.count, 'item')} sent to {sent.sent_to}")
        self._say_notes()
        with collecting() as unsettled:  # These are said with every batch, until the user has decided.
            tell_unsettled(workspace.snapshot.log)
        for note in unsettled:
            self._say(f"Note: {note}")
        return sent.count

    def _say_notes(self, *more: str) -> None:
        """Say the notes that have been told since the last call, and any `more`. None is said twice."""
        for sentence in [*(str(note) for note in self._notes if note.kind not in AS_PLANNED), *more]:
            if sentence not in self._said:
                self._said.add(sentence)
                self._say(f"Note: {sentence}")
        self._notes.clear()
