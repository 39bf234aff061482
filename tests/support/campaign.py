"""A project for any task, with synthetic data and a simulated annotator."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from alloop import Project, tasks
from alloop.files.write import write_table
from alloop.loop.simulation.oracle import Oracle
from alloop.settings import Settings
from alloop.store.tables import to_arrow
from alloop.tasks.qa.synthetic.messages import QUESTIONS, symptom_messages
from tests.support.helpers import configure

TASK_NAMES = [*tasks.task_names(), "topics"]
QUICK_ENCODERS = {
    "classification": "ngram",
    "qa": "bidaf",
    "questions": "bidaf",
    "multilabel": "ngram",
    "ner": "ngram",
    "pairs": "ngram",
}  # any other task runs with its default encoder


FEW_QUESTIONS = dict(list(QUESTIONS.items())[:3])


def synthetic_rows(name):
    """Return a task's synthetic data. A table gets short messages, as the demo's calls are slow to read."""
    if name != "questions":
        return tasks.task_class(name).synthetic_data(0)
    rows = symptom_messages(300, 0)
    rows["answer"] = [next(iter(each["text"]), "No answer") for each in rows["answers"]]
    table = rows.pivot(index="context", columns="question", values="answer").loc[rows["context"].unique()]
    cells = {column: table[question].to_numpy() for column, question in FEW_QUESTIONS.items()}
    return pd.DataFrame(
        {"id": [f"synthetic-{n:05d}" for n in range(len(table))], "text": table.index} | cells
    )


def task_options(name):
    """Return the arguments of `init` that choose a task, for its `synthetic_rows`."""
    return {"task": name} | ({"questions": FEW_QUESTIONS} if name == "questions" else {})


def settings_for(name, **values):
    """Return the settings with which a task's `synthetic_rows` are read."""
    return Settings(**task_options(name), **values)


class Campaign:
    """A project on a task's synthetic data, with someone who knows the answers."""

    def __init__(self, name, **options):
        write_table(to_arrow(synthetic_rows(name)[:300]), Path("truth.parquet"))
        oracle = Oracle.read(settings_for(name), Path("truth.parquet"))
        self.task, self.rows = oracle.task, oracle.pool.set_index("id")
        self.column, self.content = self.task.labels.column, list(self.task.content_columns)
        self.typed = self.task.labels.display_all(self.rows["value"], self.rows)
        self.shaped = pd.Series(self.task.labels.columns(self.rows)[self.column].to_pylist(), self.rows.index)
        written = pa.table(self.task.labels.columns(self.rows, sheet=True))
        self.cells = written.select(self.task.labels.typed_columns).to_pandas().set_axis(self.rows.index)
        self.rows[self.content].to_csv("items.csv")
        self.project = Project("project")
        names = None if self.task.declared else list(self.task.classes.names.values())
        options = {"encoder": QUICK_ENCODERS.get(name), "labels": names, "test_size": 40} | options
        self.project.init("items.csv", **task_options(name), **options)
        configure(self.project, "training", epochs=1 if options["encoder"] == "bidaf" else 4)
        configure(self.project, "model", samples=10, hidden_size=8)

    def answer(self, path):
        batch = pd.read_csv(path, dtype=str, keep_default_na=False)
        answers = {name: batch["id"].map(cells) for name, cells in self.cells.items()}
        batch.assign(**answers).to_csv(path, index=False)
        return self.project.pull(path)

    def round(self, k):
        self.project.acquire(k, to="batch.csv")
        return self.answer("batch.csv")

    def labels(self):
        return self.project.export().set_index("id")[self.column].to_dict()


def offer_more_tasks(monkeypatch):
    """Makes alloop find the tasks in `more_tasks/`, which no other code knows of."""
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(Path(__file__).with_name("more_tasks"))])
