"""Times what people wait for at the command line: a command's start, and a whole round for each task."""

import shutil
import statistics
from functools import partial

import pandas as pd
import torch

from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER as SENTENCES
from alloop.tasks.ner.learner import DEFAULT_TRANSFORMER as TAGGER
from alloop.tasks.qa.learner.recipes import DEFAULT_TRANSFORMER as READER
from lib.data import read
from lib.options import sized
from lib.projects import fresh, new_project
from lib.timing import run_command, run_python, timed

K, ROUNDS, REPEATS = sized(250), sized(4, 2), sized(5)
LATE = sized(25_000, 90)  # the number of labels in a late round
# The other tasks have smaller batches and pools, and their plain pass is timed on a sample.
OTHER_K, OTHER_POOL, PASSED = sized(200), sized(3000, 50), sized(256)


def start(options):
    train, folder = read(options, "banking77", "train"), fresh(options, "start")
    rows = train.assign(label=train["label"].sample(sized(1000), random_state=0))
    project = new_project(options, folder, rows, encoder="ngram")
    project.retrain()
    project.acquire(K, to=folder / "batch.csv")
    commands = {
        "import pandas": partial(run_python, "-c", "import pandas"),
        "--help": partial(run_command, "--help"),
        "status": partial(run_command, "status", "-C", folder),
    }
    runs = [{name: command()[0] for name, command in commands.items()} for _ in range(sized(9))]
    seconds = pd.DataFrame(runs).median()
    return [
        (name, seconds[name], "import pandas", seconds["import pandas"], "") for name in ("--help", "status")
    ]


def answer(project, truth):
    """Fill in the open batch from `truth`, which is indexed by id and named after the answers' column."""
    batch = project.batch()
    project.pull(batch.assign(**{truth.name: batch["id"].map(truth)}))


def answer_rounds(project, truth, k, rounds):
    """Have so many batches answered. The model is retrained between them, but not after the last."""
    for number in range(rounds):
        if number:
            project.retrain()
        project.acquire(k, to="frame")
        answer(project, truth)


def answered_project(options, rows, rounds):
    """Return a project of Banking77's classes with so many answered batches, and its items' true labels."""
    test, truth = options.data / "banking77/test.parquet", rows.set_index("id")["label"]
    project = new_project(options, fresh(options, "round"), rows.drop(columns="label"), test=test)
    answer_rounds(project, truth, K, rounds)
    return project, truth


def whole_round(project):
    """Return the seconds of `retrain` and `acquire`, as whole commands."""
    picking = ["acquire", "--k", K, "--to", project.folder / f"batch-{project.status().rounds}.csv"]
    return sum(run_command("-C", project.folder, *words)[0] for words in (["retrain"], picking))


def afresh(folders, measure):
    """Yield what `measure` returns several times, and put these folders back as they were before each."""
    copies = {folder: shutil.copytree(folder, folder.with_suffix(".before")) for folder in folders}
    try:
        for _ in range(REPEATS):
            for folder, copy in copies.items():
                shutil.rmtree(folder)
                shutil.copytree(copy, folder)
            yield measure()
    finally:
        for copy in copies.values():
            shutil.rmtree(copy)


def numbered(options, size):
    """Return so many distinct texts, by repeating those of Banking77 with a number after each."""
    train = read(options, "banking77", "train").drop_duplicates("text")
    copies = (train.assign(text=train["text"] + f" ({n})") for n in range(size // len(train) + 1))
    return pd.concat(copies, ignore_index=True).head(size).assign(id=lambda rows: rows.index.astype(str))


def importing_torch():
    return statistics.median(run_python("-c", "import torch")[0] for _ in range(REPEATS))


def a_round(options):
    """Time a round at 1,000 labels, with the vectors cached, and with the fits for the curve and the gain."""
    project, _ = answered_project(options, read(options, "banking77", "train"), ROUNDS)
    runs = afresh(
        [project.folder, options.cache / "trials"], lambda: (whole_round(project), importing_torch())
    )
    seconds, bare = map(statistics.median, zip(*runs, strict=True))
    return [(f"`retrain` and `acquire` at {K * ROUNDS:,} labels", seconds, "import torch", bare, "")]


def late_round(options):
    """Rounds 6 to 99 are one batch, since a round finds the curve's earlier fits stored either way."""
    project, truth = answered_project(options, numbered(options, LATE + 20 * K), ROUNDS)
    early = whole_round(project)
    answer(project, truth)
    # This pool is nearly used up, so a small share gives a random arm as long as a large pool's usual one.
    project.acquire(LATE - 6 * K, to="frame", select="top", control=0.05)
    for _ in range(sized(2)):
        answer(project, truth)
        late = whole_round(project)
    return [(f"That round at {LATE:,} labels", late, f"at {K * ROUNDS:,}", early, "")]


def qa_round(options):
    return _other_task(options, "qa", "restaurant8k_qa", "answer", READER)


def multilabel_round(options):
    return _other_task(options, "multilabel", "nlupp_banking", "labels", SENTENCES)


def ner_round(options):
    return _other_task(options, "ner", "bc5cdr", "entities", TAGGER)


def _other_task(options, task, name, column, encoder):
    """Time the fourth round of a live project, beside one plain pass of its encoder over its pool."""
    pool = read(options, name, "train").head(OTHER_POOL).set_index("id", drop=False)
    if task == "qa":  # The answers are as a person would type them into a batch.
        pool[column] = [next(iter(each["text"]), "No answer") for each in pool.pop("answers")]
    parts = [] if task == "qa" else pool[column].explode().dropna()
    classes = sorted({part["label"] if task == "ner" else part for part in parts})
    project = new_project(
        options, fresh(options, "round"), pool.drop(columns=column), task=task, labels=classes or None
    )
    answer_rounds(project, pool[column], OTHER_K, ROUNDS)
    work = f"A round on {name}, at {project.status().train_labels} labels"
    return [(work, whole_round(project), f"A plain pass over {len(pool):,}", _plain_pass(encoder, pool), "")]


@torch.no_grad()
def _plain_pass(encoder, pool):
    """Extrapolate the seconds of a pass in float32 from a sample, in batches of like length."""
    from transformers import AutoModel, AutoTokenizer

    network, tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    texts = pool.filter(["text", "question", "context"]).sample(PASSED, random_state=0)
    texts = texts.iloc[texts.map(len).sum(axis=1).argsort()]
    batches = [
        tokenizer(*texts[start : start + 32].T.to_numpy().tolist(), padding=True, return_tensors="pt")
        for start in range(0, PASSED, 32)
    ]
    return timed(lambda: [network(**batch) for batch in batches])[0] * len(pool) / PASSED
