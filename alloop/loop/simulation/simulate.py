"""The command `simulate`, which runs the real loop on labelled data for several strategies and seeds.

Each run is an ordinary project, so an interrupted simulation goes on from its last commit.
"""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from alloop.acquisition.base import selects
from alloop.acquisition.registry import load_strategy, strategy_for
from alloop.annotation.simulated import SimulatedChannel
from alloop.atomic import replacing
from alloop.errors import AlloopError, UsageError
from alloop.evaluation.comparison import compare
from alloop.files.write import write_table
from alloop.hashing import digest
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.notes import collecting, noted, told
from alloop.notes.intake import IntakeNote
from alloop.progress import progress
from alloop.results import Retrained, Simulated
from alloop.settings import Settings, encoder_setting
from alloop.store.names import ItemState, Lane, PickedBy
from alloop.store.schema import SIMULATION, round_file
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task

Point = tuple[int, int, float, int | None]  # round, labels, score and words


@dataclass(frozen=True)
class Plan:
    k: int
    rounds: int
    strategies: Sequence[str]  # each `name` or `name:select`
    seeds: Sequence[int]
    start: int

    def __post_init__(self) -> None:
        if min(self.k, self.rounds, len(self.seeds)) < 1 or self.start < 0:
            raise UsageError("`k`, `rounds` and `seeds` must each be at least 1, and `start` at least 0.")


def settings_for_runs(settings: Settings, folder: Path, encoder: str | None) -> Settings:
    """Set any `encoder`, and make the paths in the settings of a `folder` absolute.

    Each run is a project in a folder of its own, from which relative paths would lead nowhere.
    """
    model = folder / (encoder_setting(folder, encoder) or settings.model.encoder)
    paths = {
        "model.encoder": str(model) if model.is_dir() else encoder,
        "model.cache": str(folder / Path(settings.model.cache).expanduser()),
    }
    if (vectors := settings.model.vectors) and (path := folder / Path(vectors).expanduser()).exists():
        paths["model.vectors"] = str(path)
    return settings.changed(paths)


def seed_numbers(seeds: int | Sequence[int], first: int) -> Sequence[int]:
    """List the seeds, which are given either as a count from the `first`, or one by one."""
    return range(first, first + seeds) if isinstance(seeds, int) else list(dict.fromkeys(seeds))


def simulate(
    settings: Settings, train: Path, test: Path, plan: Plan, out: Path, sheet: str | Sequence[str] | None
) -> Simulated:
    unselected = settings.model_copy(update={"acquire": settings.acquire.model_copy(update={"select": None})})
    oracle = Oracle.read(unselected, train, test, sheet=sheet)
    default = settings.acquire.strategy or oracle.task.default_strategy
    strategies = {
        name: _changes(name, oracle.task, settings)
        for name in [*(plan.strategies or [default]), PickedBy.RANDOM]
    }
    # Runs with other data or settings get another folder, so that they are never resumed by mistake.
    shared = settings.model_dump(
        exclude={"data": True, "seed": True, "suggest": True, "acquire": {"strategy"}, "model": {"cache"}}
    )
    runs = Path("runs", digest(oracle.fingerprint, plan.k, plan.start, shared, version("alloop")))

    rows, last = [], None
    names = {
        (name, seed): runs / f"{name.replace(':', '+')}-{_code_digest(name)}-seed-{seed}"
        for seed in plan.seeds
        for name in strategies
    }
    begun = sum((out / run).exists() for run in names.values())
    IntakeNote.RUNS_RESUMED.tell_if_any(begun, folder=out / runs)
    # Every run would repeat the same notes, so only those of the last training are kept.
    with progress("Simulating", len(names) * plan.rounds) as advance, collecting():
        for (name, seed), run in names.items():
            workspace, annotator = oracle.open(out / run, strategies[name] | {"seed": seed}, plan.start)
            with workspace.folder.writing():
                measured, retrained = _run(workspace, annotator, plan, advance)
            rows += [(name, seed, *point) for point in measured]
            last = retrained or last
    points = pd.DataFrame(rows, columns=["strategy", "seed", "round", "labels", "score", "words"])
    if points.empty:
        raise UsageError(f"Every item of {train} is in the test file too, so there is nothing to pick from.")
    simulated = Simulated(
        metric=oracle.task.metric.name,
        seeds=list(plan.seeds),
        strategies=compare(points),
        folder=str(out),
        example=next(iter(names.values())).as_posix(),
        notes=told() + (last.notes if last else []),
    )
    write_table(to_arrow(points.dropna(axis=1, how="all")), out / "runs.parquet")
    with replacing(out / SIMULATION) as partial:
        partial.write_text(json.dumps(asdict(simulated), indent=2) + "\n")
    return simulated


def _code_digest(strategy: str) -> str:
    """Digest a strategy's source file, so that editing the strategy starts new runs."""
    source = Path(inspect.getfile(type(load_strategy(strategy.partition(":")[0]))))
    return digest(source.read_bytes() if source.is_file() else "")[:6]


def _changes(strategy: str, task: Task, settings: Settings) -> dict[str, object]:
    name, _, select = strategy.partition(":")
    changes: dict[str, object] = {"acquire.strategy": name, "acquire.select": select or None}
    if not selects(strategy_for(task, name)):
        changes["acquire.select"] = select or settings.acquire.select
    elif select:
        raise UsageError(f"The strategy {name!r} makes its own selection. Leave out `:{select}`.")
    if name == PickedBy.RANDOM:
        # Random then follows the same order as the others' control shares, so that the runs are paired.
        changes["acquire.control"] = 1.0
    settings.changed(changes)  # This refuses an unknown selection before any run begins.
    return changes | {"annotation.preannotate": False}


def _run(
    workspace: Workspace, annotator: SimulatedChannel, plan: Plan, advance: Callable[[float], None]
) -> tuple[list[Point], Retrained | None]:
    """Return the run's curve, and the result of its last training unless an earlier call made all of it."""
    task, points, retrained = workspace.task, list[Point](), None
    if not plan.start and (untrained := workspace.learner.starting_model()):
        trials = workspace.trials()
        predicted = untrained.predict_all(trials.test)["value"].tolist()
        score = task.metric.scores(predicted, trials.test, trials.weights)[task.metric.name]
        points.append((0, 0, score, None))
    for number in range(0 if plan.start else 1, plan.rounds + 1):
        record = workspace.folder.root / round_file(number, "metrics.json")
        if not record.exists():
            if number and sum(round_.sent for round_ in workspace.state.rounds) < number:
                unsent = len(workspace.state.rounds) == number
                if not unsent and workspace.snapshot.having(ItemState.UNLABELED, Lane.TRAIN).empty:
                    break
                acquire(workspace, workspace.settings, plan.k, annotator)
            pull(workspace, annotator)
            # A real random campaign runs beside this one, so the curve's arms are not needed.
            retrained = noted(retrain)(workspace, arms=False)
            if not retrained.metrics:
                raise AlloopError(
                    f"The test file has no item of {task.settings.positive!r}. Choose another file."
                )
        trained = json.loads(record.read_bytes())
        points.append((number, trained["labels"], trained["metrics"][task.metric.name], trained.get("words")))
        advance(bool(number))
    return points, retrained
