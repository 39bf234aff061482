"""Seeded walks over the verbs, beside a plain model of where each item should be."""

import random
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.tasks.classification.learner import FrozenLearner


class Walk:
    def __init__(self, messages, seed):
        self.random = random.Random(seed)
        self.spare = messages.drop_duplicates("text")[:120].to_dict("records")
        self.project, self.files, self.names = (
            Project("project"),
            [],
            {name: name for name in messages["label"]},
        )
        self.states, self.labels, self.reviewing, self.turn = {}, {}, set(), 0
        self.project.init(
            self.new_rows(40), encoder="ngram", labels=sorted(self.names), test_size=6, seed=seed
        )

    def path(self):
        self.turn += 1
        return Path(f"file-{self.turn}.csv")

    def some(self, ids):
        return [name for name in sorted(ids) if self.random.random() < 0.6]

    def having(self, state):
        return {name for name, its in self.states.items() if its == state}

    def new_rows(self, size):
        rows = pd.DataFrame([self.spare.pop() for _ in range(size)])
        rows["label"] = [label if self.random.random() < 0.3 else "" for label in rows["label"]]
        for name, label in zip(rows["id"], rows["label"], strict=True):
            self.states[name] = "labeled" if label else "unlabeled"
            self.labels |= {name: label} if label else {}
        rows.to_csv(path := self.path(), index=False)
        return path

    def sent(self, path):
        ids = set(pd.read_csv(path, dtype=str)["id"]) if path.exists() else set()
        self.files += [path] if ids else []
        return ids

    def went_out(self, path):
        ids = self.sent(path)
        assert ids <= self.having("unlabeled")
        self.states |= dict.fromkeys(ids, "out")

    def add(self):
        if len(self.spare) > 12:
            self.project.add(self.new_rows(self.random.choice([2, 12])))

    def acquire(self):
        if self.having("unlabeled"):
            self.project.acquire(self.random.randint(1, 10), to=(path := self.path()))
            self.went_out(path)

    def answer(self):
        if not self.files:
            return
        path = self.files.pop(self.random.randrange(len(self.files)))
        batch = pd.read_csv(path, dtype=str, keep_default_na=False)
        waiting = self.reviewing if "second look" in batch else self.having("out")
        answers = {
            n: self.random.choice([*self.names, "(skip)"]) for n in self.some(set(batch["id"]) & waiting)
        }
        batch.assign(label=batch["id"].map(answers)).to_csv(path, index=False)
        self.project.pull(path)
        for name, answer in answers.items():
            self.reviewing.discard(name)
            self.labels |= {} if answer == "(skip)" else {name: answer}
            self.states[name] = "labeled" if name in self.labels else "skipped"

    def withdraw(self):
        skipped = self.random.random() < 0.5
        back = self.having("skipped" if skipped else "out")
        assert self.project.withdraw(skipped=skipped).items == len(back) + (
            0 if skipped else len(self.reviewing)
        )
        self.states |= dict.fromkeys(back, "unlabeled")
        if not skipped:
            self.files, self.reviewing = [], set()

    def retrain(self):
        if self.project.status().train_labels:
            self.project.retrain()

    def review(self):
        self.project.review(3, to=(path := self.path()))
        ids = self.sent(path)
        assert ids <= self.having("labeled") - self.reviewing
        self.reviewing |= ids

    def route(self):
        try:
            self.project.route(human_share=0.2, to=(path := self.path()))
        except AlloopError as error:
            assert "no model yet" in str(error)
        self.went_out(path)

    def remove(self):
        name = self.random.choice(sorted(self.states))
        self.project.remove(name)
        del self.states[name]
        self.labels.pop(name, None)
        self.reviewing.discard(name)

    def change_classes(self):
        first, second, *others = self.random.sample(sorted(set(self.names.values())), 3)
        if self.random.random() < 0.5 and len(set(self.names.values())) > 3:
            self.project.merge_classes(first, into=second)
        else:
            self.project.rename_class(first, second := f"{first}+")
        self.names = {old: second if name == first else name for old, name in self.names.items()}

    def check(self):
        status, exported = self.project.status(), self.project.export()
        counts = [status.unlabeled, status.out, status.skipped, len(exported), status.tied]
        assert counts == [
            len(self.having(state)) for state in ("unlabeled", "out", "skipped", "labeled", "tied")
        ]
        assert sum(counts) == status.items
        assert sum(batch.count - batch.answered for batch in status.open_batches) == status.out + len(
            self.reviewing
        )
        assert dict(exported[["id", "label"]].to_numpy()) == {
            n: self.names[l] for n, l in self.labels.items()
        }
        stored = pd.read_parquet("project/labeled.parquet")
        assert stored.equals(exported[stored.columns])


VERBS = "add acquire acquire answer answer answer withdraw retrain review route remove change_classes".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", range(3))
def test_every_item_is_in_one_state_and_no_test_item_is_trained_on(messages, monkeypatch, seed):
    seen, fit = set(), FrozenLearner.fit

    def noting(learner, items, values, seed):
        seen.update(items["key"], learner._pool_sample["key"])
        return fit(learner, items, values, seed)

    monkeypatch.setattr(FrozenLearner, "fit", noting)
    walk, lanes = Walk(messages, seed), {}
    for verb in ["retrain", *walk.random.sample(3 * VERBS, 3 * len(VERBS))]:
        getattr(walk, verb)()
        walk.check()
        for key, lane in pd.read_parquet("project/pool.parquet")[["key", "lane"]].to_numpy():
            assert lanes.setdefault(key, lane) == lane
    assert {lanes[key] for key in seen} == {"train"} < set(lanes.values())
