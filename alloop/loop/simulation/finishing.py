"""Simulates a project with a target accuracy to its end, and checks the result against the true labels."""

from alloop.annotation.simulated import SimulatedChannel
from alloop.loop.goals import goal_of
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.sources.coverage import can_train
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.results import FinishedRun


def finish_run(
    workspace: Workspace, annotator: SimulatedChannel, oracle: Oracle, k: int | None
) -> FinishedRun:
    """Send batches of at most `k`, or of the size that `status` advises, until the data set is certified."""
    goal = goal_of(workspace.task)
    while True:
        pull(workspace, annotator)
        finish = goal.finish(workspace.snapshot)
        assert finish
        if finish.certified:
            break
        if workspace.snapshot.model_is_stale and can_train(workspace.snapshot):
            finish = retrain(workspace, arms=False).finish
            assert finish
        acquire(workspace, workspace.settings, k or max(1, finish.next_batch), annotator)
    finished = goal.finished(workspace.snapshot)
    assert finished
    truth = oracle.pool.drop_duplicates("key", keep="last").set_index("key").loc[finished.labels.index]
    wrong = int((~oracle.task.metric.right(finished.labels["value"].tolist(), truth)).sum())
    accuracy, rounds = 1 - wrong / (finish.items - finish.left_out), len(workspace.state.rounds)
    return FinishedRun(
        workspace.settings.seed, finish.items, finish.by_people, finish.spent, rounds, accuracy
    )
