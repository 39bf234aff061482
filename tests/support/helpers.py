"""Small things that several test files use."""

import json
from pathlib import Path

import pandas as pd
import tomlkit

from alloop.acquisition.registry import load_strategy, strategy_names

# Without those for entities and for a positive class, which have tests of their own.
CLASSIFIER_STRATEGIES = [
    name for name in strategy_names() if not {"words", "positive"} & {*load_strategy(name).needs}
]


def choice(*names):
    return [{"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": list(names)}}]


def labels(project):
    return dict(pd.read_parquet(project.folder / "labeled.parquet")[["text", "label"]].to_numpy())


def use_server(monkeypatch, url, token):
    monkeypatch.setenv("LABEL_STUDIO_URL", url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)


def configure(project, section, **values):
    path = project.folder / "alloop.toml"
    settings = tomlkit.parse(path.read_text())
    settings[section].update(values)
    path.write_text(tomlkit.dumps(settings))


def fill_in(path, answers, **columns):
    """Type into a batch's file: `answers` maps an id to its label."""
    batch = pd.read_csv(path, dtype=str, keep_default_na=False)
    batch.assign(label=batch["id"].map(answers), **columns).to_csv(path, index=False)
    return batch


def searching(model, strategy, chunks):
    """A way for a picker to search these chunks."""
    return lambda search: search.shortlist(map(search.scorer(model, strategy), chunks))


def log_of(answers):
    """From (item, annotator, value)."""
    log = pd.DataFrame(answers, columns=["key", "annotator", "value"], dtype="str")
    moments = range(len(log))
    constant = {"source": "s", "event": "label", "review": False, "seconds": 1.0, "suggestion": None}
    constant["excluded"] = False
    return log.assign(ref=list(map(str, moments)), answered_at=moments, recorded_at=moments, **constant)


def said(result):
    """A result's notes as one text."""
    return " ".join(result.notes)


def write_jsonl(rows, name="rows.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name
