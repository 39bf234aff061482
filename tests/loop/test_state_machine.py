"""Seeded walks over the verbs, beside plain models of where each item is and which answer stands."""

import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from tests.support.helpers import choice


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
        first, second = self.random.sample(sorted(set(self.names.values())), 2)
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
            n: self.names[label] for n, label in self.labels.items()
        }
        stored = pd.read_parquet("project/labeled.parquet")
        assert stored.equals(exported[stored.columns])


VERBS = "add acquire acquire answer answer answer withdraw retrain review route remove change_classes".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", range(3))
def test_every_item_is_in_one_state_and_no_test_item_is_trained_on(messages, monkeypatch, seed):
    seen, fit = set(), FrozenLearner.fit

    def noting(learner, items, *rest):
        seen.update(items["key"], learner._head.pool.items["key"])
        return fit(learner, items, *rest)

    monkeypatch.setattr(FrozenLearner, "fit", noting)
    walk, lanes = Walk(messages, seed), {}
    for verb in ["retrain", *walk.random.sample(3 * VERBS, 3 * len(VERBS))]:
        getattr(walk, verb)()
        walk.check()
        for key, lane in pd.read_parquet("project/pool.parquet")[["key", "lane"]].to_numpy():
            assert lanes.setdefault(key, lane) == lane
    assert {lanes[key] for key in seen} == {"train"} < set(lanes.values())


class Rule:
    """Which answer stands, as docs/team.md says it, for one item."""

    def __init__(self):
        self.decisions, self.truths, self.votes = {}, {}, {}  # by who or what gave them, oldest first
        self.stood = set()

    def give(self, kind, giver, label):
        kind.pop(giver, None)
        kind |= {} if label == "(skip)" else {giver: label}

    def merge(self, gone, into):
        for kind in (self.decisions, self.truths, self.votes):
            kind |= {giver: into for giver, label in kind.items() if label == gone}
        self.stood = {into if label == gone else label for label in self.stood}

    @property
    def label(self):
        if self.decisions:
            return list(self.decisions.values())[-1]
        leaders = Counter((self.truths or self.votes).values()).most_common(2)
        return leaders[0][0] if len({votes for _, votes in leaders}) == len(leaders) > 0 else None


class Decisions:
    """A few items, so that every way of answering meets every other on the same ones."""

    def __init__(self, seed):
        self.random, self.project, self.turn = random.Random(seed), Project("project"), 0
        self.texts = {f"{n:03d}": f"Order {n} was {'not ' * (n % 2)}delivered" for n in range(5)}
        self.rules = {name: Rule() for name in self.texts}
        self.names = {name: name for name in "abcde"}  # every name that a class has had, and today's
        self.batches, self.exports, self.old = [], [], []
        self.said, self.merged = defaultdict(list), False
        first = self.save(self.rows(self.texts).assign(label=["a", "b", "", "", ""]))
        self.project.init(first, encoder="ngram", labels=list(self.names), test_size=0, seed=seed)
        self.rules["000"].votes["file"], self.rules["001"].votes["file"] = "a", "b"
        self.old.append((self.project.add, first))
        self.project.acquire(3, to=(path := self.path()), control=1)
        self.batches.append(path)

    def path(self, ending="csv"):
        self.turn += 1
        return Path(f"file-{self.turn}.{ending}")

    def save(self, rows):
        rows.to_csv(path := self.path(), index=False)
        return path

    def rows(self, ids):
        return pd.DataFrame({"id": list(ids), "text": [self.texts[name] for name in ids]})

    def some_label(self):
        return self.random.choice(sorted(self.names)[: self.random.choice([2, 99])])

    def is_news(self, ref, label):
        """An answer that was given in this place before is taken for an old copy."""
        earlier = {self.names.get(name, name) for name in self.said[ref]}
        self.said[ref].append(label)
        return self.names.get(label, label) not in earlier

    def answer(self):
        sent = self.random.choice([*self.batches, self.batches[-1]])
        batch, who = pd.read_csv(sent, dtype=str), self.random.choice(["ana", "ben"])
        labels = [
            self.random.choice(["", "(skip)", *(self.some_label() for _ in range(6))]) for _ in batch["id"]
        ]
        rounds = batch["round"] + self.random.choice(["", ".0"])
        path = self.save(batch.assign(label=labels, annotator=who, round=rounds))
        self.random.choice([self.project.pull, self.project.add])(path)
        self.old += [(self.project.pull, path), (self.project.add, path)]
        for name, label in zip(batch["id"], labels, strict=True):
            if label and self.is_news((sent, name, who), label):
                rule = self.rules[name]
                kind = rule.decisions if "second look" in batch else rule.votes
                rule.give(kind, (sent, who), self.names.get(label, label))

    def vote(self):
        who, ids = self.random.choice(["cy", "di"]), self.random.sample(sorted(self.texts), 3)
        labels = [self.some_label() for _ in ids]
        self.project.add(path := self.save(self.rows(ids).assign(label=labels, annotator=who)))
        self.old.append((self.project.add, path))
        for name, label in zip(ids, labels, strict=True):
            if self.is_news((name, who), label):
                self.rules[name].give(self.rules[name].votes, who, self.names[label])

    def annotate(self):
        """In a Label Studio project of the user's own, where one annotation for each item gets edited."""
        name, label, path = self.random.choice(sorted(self.texts)), self.some_label(), self.path("json")
        kind = self.random.choice(["votes", "truths", "rejected"])
        annotation = {"id": int(name) + 1, "completed_by": 9, "result": choice(label)} | {
            "created_at": "2024-01-01T00:00:00Z",
            "updated_at": f"{2024 + self.turn}-01-01T00:00:00Z",
            "ground_truth": kind == "truths",
            "last_action": "rejected" if kind == "rejected" else "updated",
        }
        path.write_text(json.dumps([{"data": {"text": self.texts[name]}, "annotations": [annotation]}]))
        self.project.add(path)
        self.old.append((self.project.add, path))
        for each in ("votes", "truths"):
            rule = self.rules[name]
            rule.give(getattr(rule, each), "studio", self.names[label] if each == kind else "(skip)")

    def correct(self):
        """Often to a label that the item has had, which an old file could not bring back."""
        name = self.random.choice([name for name, rule in self.rules.items() if rule.label])
        rule = self.rules[name]
        label = self.random.choice([*sorted(rule.stood), self.some_label()])
        self.project.add(self.save(pd.DataFrame({"id": [name], "label": [label]})))
        if self.names[label] != rule.label:
            rule.give(rule.decisions, "correction", self.names[label])

    def export(self):
        self.project.export(path := self.path())
        self.exports.append(path)
        self.old += 2 * [(self.project.add, path)]

    def edit_export(self):
        rows = pd.read_csv(self.random.choice(self.exports), dtype=str)
        row, label = self.random.choice(rows.index), self.some_label()
        rows.loc[row, "label"], rule = label, self.rules[rows["id"][row]]
        if not (rule.decisions or rule.truths or rule.votes):
            return
        notes = " ".join(self.project.add(path := self.save(rows)).notes)
        self.old.append((self.project.add, path))
        # The log does not say when classes were merged, so a label that might have stood counts as one.
        unsure = self.merged and "Corrected" not in notes and "Kept the corrections" in notes
        if self.names[label] not in rule.stood and not unsure:
            rule.give(rule.decisions, "correction", self.names[label])

    def old_file(self):
        command, path = self.random.choice(self.old)
        command(path)

    def review(self):
        if self.project.review(to=(path := self.path())).doubts:
            self.batches.append(path)

    def change_classes(self):
        classes = sorted(set(self.names.values()))
        gone, into = self.random.sample(classes, 2)
        match self.random.choice(["merge", "rename", "add"]):
            case "merge" if len(classes) > 3:
                self.project.merge_classes(gone, into=into)
                self.merged = True
            case "add":  # after which an item can be reviewed again
                self.project.add_classes(gone := (into := f"new {self.turn}"))
            case _:
                self.project.rename_class(gone, into := f"{gone}+")
        self.names = {old: into if name == gone else name for old, name in self.names.items()} | {into: into}
        self.turn += 1
        for rule in self.rules.values():
            rule.merge(gone, into)

    def check(self, steps):
        stored = pd.read_parquet("project/labeled.parquet")
        expected = {name: rule.label for name, rule in self.rules.items() if rule.label}
        assert dict(stored[["id", "label"]].to_numpy()) == expected, steps
        for name, label in expected.items():
            self.rules[name].stood.add(label)


DECIDING = {"answer": 7, "vote": 3, "annotate": 3, "correct": 4, "export": 2, "edit_export": 3}
DECIDING |= {"old_file": 8, "review": 3, "change_classes": 3}


@pytest.mark.parametrize("seed", range(2))
def test_the_newest_decision_stands_whatever_came_in_between(seed):
    walk, verbs = Decisions(seed), list(Counter(DECIDING).elements())
    steps = ["export", "answer", "vote", "review", *walk.random.sample(verbs, len(verbs))]
    for done, verb in enumerate(steps, 1):
        getattr(walk, verb)()
        walk.check(steps[:done])
