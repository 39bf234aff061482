"""A project for any task, with synthetic data and a simulated annotator."""

from pathlib import Path

import pandas as pd

from alloop import Project, tasks
from alloop.files.write import write_table
from alloop.loop.simulation.oracle import Oracle
from alloop.settings import Settings
from alloop.store.tables import to_arrow
from tests.support.helpers import configure

TASK_NAMES = [*tasks.task_names(), "topics"]
QUICK_ENCODERS = {
    "classification": "ngram",
    "qa": "bidaf",
    "multilabel": "ngram",
    "ner": "ngram",
    "pairs": "ngram",
}  # any other task runs with its default encoder


class Campaign:
    """A project on a task's synthetic data, with someone who knows the answers."""

    def __init__(self, name, **options):
        write_table(to_arrow(tasks.task_class(name).synthetic_data(0)[:300]), Path("truth.parquet"))
        oracle = Oracle.read(Settings(task=name), Path("truth.parquet"))
        self.task, self.rows = oracle.task, oracle.pool.set_index("id")
        self.column, self.content = self.task.labels.column, list(self.task.content_columns)
        self.typed = self.task.labels.display_all(self.rows["value"], self.rows)
        self.shaped = pd.Series(self.task.labels.columns(self.rows)[self.column].to_pylist(), self.rows.index)
        self.rows[self.content].to_csv("items.csv")
        self.project = Project("project")
        names = list(self.task.classes.names.values())
        options = {"encoder": QUICK_ENCODERS.get(name), "labels": names, "test_size": 40} | options
        self.project.init("items.csv", task=name, **options)
        configure(self.project, "training", epochs=1 if name == "qa" else 4)
        configure(self.project, "model", samples=10, hidden_size=8)

    def answer(self, path):
        batch = pd.read_csv(path, dtype=str, keep_default_na=False)
        batch.assign(**{self.column: batch["id"].map(self.typed)}).to_csv(path, index=False)
        return self.project.pull(path)

    def round(self, k):
        self.project.acquire(k, to="batch.csv")
        return self.answer("batch.csv")

    def labels(self):
        return self.project.export().set_index("id")[self.column].to_dict()


def offer_more_tasks(monkeypatch):
    """Makes alloop find the tasks in `more_tasks/`, which no other code knows of."""
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(Path(__file__).with_name("more_tasks"))])
