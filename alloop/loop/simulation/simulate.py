"""The command `simulate`, which runs the real loop on labelled data for several strategies and seeds.

Each run is an ordinary project, so an interrupted simulation goes on from its last commit.
"""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from alloop.acquisition.base import selects
from alloop.acquisition.registry import load_strategy, strategy_for
from alloop.annotation.simulated import SimulatedChannel
from alloop.atomic import replacing
from alloop.errors import AlloopError, UsageError
from alloop.evaluation.comparison import compare, compare_costs
from alloop.files.write import write_table
from alloop.hashing import digest
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.finishing import finish_run
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.notes import collecting, noted, told
from alloop.notes.intake import IntakeNote
from alloop.progress import progress
from alloop.results import FinishedRun, Retrained, Simulated
from alloop.settings import Settings, encoder_setting
from alloop.store.names import ItemState, Lane, PickedBy
from alloop.store.schema import SIMULATION, round_file
from alloop.store.tables import to_arrow
from alloop.tasks.base import Task

USUAL_K = 100

Point = tuple[int, int, float, int | None]  # round, labels, score and words
Runs = Iterator[tuple[str, Workspace, SimulatedChannel]]  # each run's strategy, project and annotator


@dataclass(frozen=True)
class Plan:
    k: int | None  # None for the usual size, or with a target accuracy for the size that `status` advises
    rounds: int
    strategies: Sequence[str]  # each `name` or `name:select`
    seeds: Sequence[int]
    start: int

    def __post_init__(self) -> None:
        if min(1 if self.k is None else self.k, self.rounds, len(self.seeds)) < 1 or self.start < 0:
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
    settings: Settings,
    train: Path,
    test: Path | None,
    plan: Plan,
    out: Path,
    sheet: str | Sequence[str] | None,
) -> Simulated:
    if not (test or settings.target_accuracy):
        raise UsageError("Name a labelled file to score on, `--test FILE`, or give a `--target-accuracy`.")
    if test and settings.target_accuracy:
        IntakeNote.TEST_FILE_UNUSED.tell(path=test)
    files = [train] if settings.target_accuracy or not test else [train, test]
    unselected = settings.model_copy(update={"acquire": settings.acquire.model_copy(update={"select": None})})
    oracle = Oracle.read(unselected, *files, sheet=sheet)
    default = settings.acquire.strategy or oracle.task.default_strategy
    strategies = {
        name: _changes(name, oracle.task, settings)
        for name in [*(plan.strategies or [default]), PickedBy.RANDOM]
    }
    # Runs with other data or settings get another folder, so that they are never resumed by mistake.
    shared = settings.model_dump(
        exclude={"data": True, "seed": True, "suggest": True, "acquire": {"strategy"}, "model": {"cache"}}
    )
    runs = Path(
        "runs",
        digest(
            oracle.fingerprint,
            plan.k or bool(settings.target_accuracy) or USUAL_K,
            plan.start,
            shared,
            version("alloop"),
        ),
    )
    names = {
        (name, seed): runs / f"{name.replace(':', '+')}-{_code_digest(name)}-seed-{seed}"
        for seed in plan.seeds
        for name in strategies
    }
    begun = sum((out / run).exists() for run in names.values())
    IntakeNote.RUNS_RESUMED.tell_if_any(begun, folder=out / runs)
    changes = {(name, seed): strategies[name] | {"seed": seed} for name, seed in names}
    opened = (
        (name, *oracle.open(out / run, changes[name, seed], plan.start))
        for (name, seed), run in names.items()
    )
    example = next(iter(names.values())).as_posix()
    simulated = Simulated(oracle.task.metric.name, list(plan.seeds), [], str(out), example, notes=told())
    measure = _measure_costs if settings.target_accuracy else _measure_curves
    simulated, table = measure(simulated, opened, len(names), oracle, plan)
    if table.empty:
        raise UsageError(f"Every item of {train} is in the test file too, so there is nothing to pick from.")
    write_table(to_arrow(table.dropna(axis=1, how="all")), out / "runs.parquet")
    with replacing(out / SIMULATION) as partial:
        partial.write_text(json.dumps(asdict(simulated), indent=2) + "\n")
    return simulated


def _measure_curves(
    simulated: Simulated, runs: Runs, number: int, oracle: Oracle, plan: Plan
) -> tuple[Simulated, pd.DataFrame]:
    rows, last = [], None
    # Every run would repeat the same notes, so only those of the last training are kept.
    with progress("Simulating", number * plan.rounds) as advance, collecting():
        for name, workspace, annotator in runs:
            with workspace.folder.writing():
                measured, retrained = _run(workspace, annotator, plan, advance)
            rows += [(name, workspace.settings.seed, *point) for point in measured]
            last = retrained or last
    points = pd.DataFrame(rows, columns=["strategy", "seed", "round", "labels", "score", "words"])
    notes = simulated.notes + (last.notes if last else [])
    return replace(simulated, strategies=compare(points) if rows else [], notes=notes), points


def _measure_costs(
    simulated: Simulated, runs: Runs, number: int, oracle: Oracle, plan: Plan
) -> tuple[Simulated, pd.DataFrame]:
    finished, target = defaultdict[str, list[FinishedRun]](list), oracle.task.settings.target_accuracy
    assert target
    with progress("Simulating", number) as advance, collecting():
        for name, workspace, annotator in runs:
            with workspace.folder.writing():
                finished[name].append(finish_run(workspace, annotator, oracle, plan.k))
            advance(1)
    rows = pd.DataFrame({"strategy": name} | asdict(run) for name, own in finished.items() for run in own)
    return replace(simulated, target=target, costs=compare_costs(finished, target)), rows.drop(
        columns="spent"
    )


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
                acquire(workspace, workspace.settings, plan.k or USUAL_K, annotator)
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
