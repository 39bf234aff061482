"""Runs the scripts in benchmarks/ with `--tiny`, on synthetic data and on models with random weights."""

import gc
import gzip
import io
import multiprocessing
import re
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from unittest import mock

import numpy as np

from alloop.tasks.classification.synthetic.inbox import clinic_inbox
from alloop.tasks.multilabel.synthetic import mixed_inbox
from alloop.tasks.ner.synthetic import tagged_inbox
from alloop.tasks.qa.synthetic.messages import symptom_messages
from tests.support.paths import ROOT

FOLDER = ROOT / "benchmarks"
# The scripts ask for these models by name, and find the stand-ins in a hub cache of their own.
ENCODERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "distilbert/distilbert-base-uncased",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
)
READER = "deepset/tinyroberta-squad2"
NEWS_KEYWORDS = {"Sports": "game", "Business": "oil", "World": "minister", "Sci/Tech": "software"}


@contextmanager
def tiny_benchmarks(folder):
    """Yield a function that runs a script with `--tiny` and further arguments, and returns what it printed.

    All scripts run in one child process. So the slow imports are paid for once, and nothing that a script
    changes or caches can reach the other tests.
    """
    usual = ["--data", folder / "data", "--work", folder / "work", "--tiny"]
    environment = {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        with mock.patch.dict("os.environ", environment, ALLOOP_HOME=str(folder / "no-studio")):
            child.submit(_prepare, folder).result()
        yield lambda script, *words: child.submit(_run, script, list(map(str, [*usual, *words]))).result()


def assert_tables(printed, titles):
    """Check that each title begins a paragraph whose table has a figure, below its line of headings."""
    for title in titles:
        paragraph = re.search(rf"^{re.escape(title)}.*\n((?:.+\n)+)", printed, re.MULTILINE)
        assert paragraph, f"There is no table {title!r} in:\n{printed}"
        rows = paragraph[1].splitlines()
        assert any(re.search(r"\S  +[-+]?\d+(\.\d|$)", row) for row in rows[1:] or rows), paragraph[0]


def _run(script, words):
    sys.argv[1:] = words
    with redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(FOLDER / f"{script}.py"), run_name="__main__")
    return printed.getvalue()


def _prepare(folder):
    gc.set_threshold(50_000)  # as in tests/conftest.py, which this process does not load
    sys.path.insert(0, str(FOLDER))  # as Python does for a script that it is given
    texts = []
    for name, (rows, tested) in _sets().items():
        (place := folder / "data" / name).mkdir(parents=True)
        rows[tested:].reset_index(drop=True).to_parquet(place / "train.parquet")
        rows[:tested].to_parquet(place / "test.parquet")
        texts += rows.filter(["text", "question", "context"]).stack().tolist()
    words = list(dict.fromkeys(re.findall(r"\w+|\S", " ".join(texts).lower())))
    vectors = np.random.default_rng(0).normal(size=(len(words), 8)).round(3)
    with gzip.open(folder / "data/glove.6B.50d.top100k.txt.gz", "wt", encoding="utf-8") as file:
        file.writelines(
            f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
        )
    _write_models(folder / "hub", words)


def _sets():
    """Return each stand-in's rows, and how many of them are its test split."""
    messages, questions = clinic_inbox(1100, seed=0), symptom_messages(160, seed=0)

    def with_classes(rows, *names):
        return rows.assign(label=np.array(names)[rows["label"].factorize()[0] % len(names)])

    news = with_classes(messages, *NEWS_KEYWORDS)
    news.loc[::3, "text"] += " " + news["label"][::3].map(NEWS_KEYWORDS)
    sets = {
        "ag_news": (news, 100),
        "banking77": (with_classes(messages[:400], "card", "cash", "fee", "refund", "transfer"), 60),
        "trec6": (with_classes(messages[-400:], "entity", "human", "location"), 60),
        "imdb": (with_classes(messages[:160], "positive", "negative"), 60),
    }
    for name in ("20newsgroups", "amazon_instruments", "germeval18", "mts_dialog"):
        sets[name] = with_classes(messages[:160], "first", "second", "third"), 40
    for number, name in enumerate(["nagtegaal", "bannach_brown", "kitchenham"]):
        papers = with_classes(messages[110 * number :][:110], "irrelevant", "relevant", "irrelevant")
        sets[f"screening_{name}"] = papers.assign(text=papers["text"] + "\n" + papers["text"]), 0
    judged = with_classes(messages[:80], "yes", "no")
    sets |= dict.fromkeys(
        ["llm_stance", "llm_babe"], (judged.assign(gpt_4o=judged["label"], gpt_4=judged["label"]), 0)
    )
    sets |= dict.fromkeys(["nlupp_banking", "goemotions"], (mixed_inbox(200, seed=0), 20))
    sets |= dict.fromkeys(["bc5cdr", "wnut17"], (tagged_inbox(140, seed=0), 20))
    sets |= dict.fromkeys(["restaurant8k_qa", "molweni"], (questions[:200], 40))
    sets["squad"] = questions[[len(each["text"]) > 0 for each in questions["answers"]]], 40
    return sets


def _write_models(hub, words):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = transformers.BertTokenizer({token: row for row, token in enumerate(tokens)})
    bert = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.2,
    )
    torch.manual_seed(0)
    models = {
        ENCODERS: transformers.BertModel(bert),
        (READER,): transformers.BertForQuestionAnswering(bert),
    }
    for number, (names, model) in enumerate(models.items()):
        # alloop caches by commit, so the names that share one also share a conversion to int8.
        commit = str(number) * 40
        for name in names:
            place = hub / f"models--{name.replace('/', '--')}"
            model.save_pretrained(snapshot := place / "snapshots" / commit)
            tokenizer.save_pretrained(snapshot)
            (place / "refs").mkdir()
            (place / "refs/main").write_text(commit)
            # Offline, the hub's client only knows that an optional file is absent if its cache says so.
            (absent := place / ".no_exist" / commit).mkdir(parents=True)
            for file in ("modules.json", "config_sentence_transformers.json", "sentence_bert_config.json"):
                (absent / file).touch()
