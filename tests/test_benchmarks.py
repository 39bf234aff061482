"""Every script in benchmarks/ runs at a tiny size. tests/server has the parts that need Label Studio."""

import io
import json
import runpy
import shlex
from pathlib import Path
from urllib.error import URLError

import pandas as pd
import pytest

from benchmarks.lib import options
from benchmarks.lib.results import once
from tests.support.benchmarks import FOLDER, assert_tables, tiny_benchmarks

# The scripts share a process and a cache of features, so one worker runs them all.
pytestmark = pytest.mark.xdist_group("benchmarks")

SCRIPTS = sorted(path.stem for path in FOLDER.glob("*.py"))
# build_data.py has a test of its own below, and kills.py needs a server.
NOT_HERE = ("build_data", "kills")
# For each script, how the titles of the tables that it must print begin.
TABLES = {
    "batchbald": ["8 picks", "Seconds", "trec6, with repeats"],
    "breadth": ["languages", "pairs", "calibration"],
    "calibration": ["The mean over seeds"],
    "finishing": ["The % of the pool, for costs", "The % of the pool, for tasks", "Of 1 campaigns"],
    "gain": ["classification, by encoder", "classification, with the test set as a file", "qa, by encoder"],
    "heads": ["Accuracy in %", "Dropout less ridge", "Less random", "AUROC for mistakes"],
    "intervals": ["By strategy"],
    "label_efficiency": ["mts_dialog", "Points from", "Labels to reach", "germeval18, ridge", "With all"],
    "long_texts": ["Planted messages", "Ordinary sets", "Seconds to predict"],
    "merging": ["Merges", "Seconds"],
    "new_items": ["Classes", "The other encoder"],
    "privacy": ["Of 20 questions", "By set", "Over the sets"],
    "promises": ["One real project", "Campaigns drawn afresh", "Users who try again"],
    "qa_curves": ["restaurant8k_qa", "The mean of every run", "With every label"],
    "qa_dialogues": ["Table 1", "Times of auto", "Times of bidaf", "Table 2", "Exact match", "On all"],
    "qa_few_labels": ["F1"],
    "qa_scores": ["AUROC"],
    "qa_squad": ["Table 4"],
    "questions": ["restaurant8k_qa: F1 by texts", "bc5cdr: F1 by texts", "By question, with random"],
    "rare": ["At 70 labels"],
    "rare_promises": ["bound", "intervals", "route", "misfits"],
    "review": ["The % of the flipped labels"],
    "routing": ["imdb", "Of 2 splits", "trec6"],
    "scale": ["Whole commands"],
    "screening": [
        "The % read, by the penalties",
        "Left out",
        "The % read, by the size",
        "The % read in real",
    ],
    "search": ["Of the first 20", "Seconds"],
    "sets": ["nlupp_banking, scored on", "bc5cdr, scored on"],
    "shares": ["Intervals over fresh draws", "The error of the worst class", "Whole campaigns"],
    "speed": ["Speed"],
    "stronger": ["banking77, picks", "banking77, random", "banking77, own"],
    "suggestions": ["llm_stance", "trec6", "bc5cdr", "Answers for llm_stance", "Finishing llm_stance"],
    "team": ["Campaigns"],
    "unchanged": ["This checkout against the other"],
    "unlike": ["Means over the seeds"],
    "watch_queue": ["On the clock, with steps up to 2", "On the clock, with steps up to 4"],
    "zhang_defaults": ["metric", "cnn", "bilstm", "transformer"],
    "zhang_tables": ["table1", "table2", "table3", "table4", "table5", "By margin"],
}
# A script runs all its parts by default. These arguments add optional work, and leave out Label Studio and
# Ray, which take long to start.
ARGUMENTS = {
    "finishing": "--sets llm_stance nlupp_banking",
    "qa_curves": "--ceiling",
    "questions": "--split validation",
    "scale": "--steps predict route acquire status",
    "shares": "--sets llm_stance",
    "speed": "--parts cached raw encoding rounds qa start prefiltered a_round late_round qa_round "
    "multilabel_round ner_round",
    "suggestions": "--sets llm_stance trec6 bc5cdr --sources gpt_4o noisy",
    "unchanged": f"--against {shlex.quote(str(FOLDER.parent))}",
    "watch_queue": "--parts clock",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with tiny_benchmarks(tmp_path_factory.mktemp("benchmarks")) as run:
        yield run


@pytest.mark.parametrize("script", [script for script in SCRIPTS if script not in NOT_HERE])
def test_a_script_prints_its_tables(run, script):
    assert script in TABLES, "Add the titles of the script's tables to TABLES."
    assert_tables(run(script, *shlex.split(ARGUMENTS.get(script, ""))), TABLES[script])


def test_a_peer_that_is_not_installed_is_left_out_with_a_line(run):
    printed = run("sets", "--parts", "peers", "--sets", "bc5cdr", "--spacy", "false")  # a program that fails
    assert printed.strip() == "spacy is not installed for false, so its figures are left out."


def test_the_index_lists_every_script():
    index = (FOLDER / "README.md").read_text()
    assert [script for script in SCRIPTS if f"| `{script}.py` |" not in index] == []


def test_build_data_converts_what_it_can_fetch_and_names_the_rest(monkeypatch):
    chats = [
        {
            "context": f"Ann: try {n}",
            "qas": [{"question": "What?", "answers": [{"text": "try", "answer_start": 5}]}],
        }
        for n in range(20)
    ]
    booking = {
        "userInput": {"text": "at 7"},
        "labels": [{"slot": "time", "valueSpan": {"startIndex": 3, "endIndex": 4}}],
    }
    sources = {
        "TREC.train": "LOC:city Where is it ?\nHUM:ind Who won ?",
        "all_runs_with_errors.csv": "text,label,gpt_4_label,gpt_3_5_label,zephyr_label,mistral_7b_label,"
        "falcon_7b_label\nSo vile,1,1,0,?,0,0",
        "stance.csv": ",text,Y,Yhat (GPT4o),confidence\n0,Ice,neutral,agrees,0.9\n1,Ice,neutral,neutral,1",
        "TREC.test": "NUM:date When ?",
        "wnut17train.conll": "in\tO\nNew\tB-location\nYork\tI-location\n\nHello\tO",
        "emerging.test.annotated": "Bye\tO",
        "withDiscourse%29/test.json": json.dumps({"data": {"dialogues": chats}}),
        "restaurant8k/train_0.json": json.dumps([booking]),
        "restaurant8k/test.json": json.dumps([booking, {"userInput": {"text": "yes"}}]),
    }

    def urlopen(address, timeout):
        for ending, content in sources.items():
            if address.endswith(ending):
                return io.BytesIO(content.encode())
        raise URLError("no route")

    def built(name, split):
        return pd.read_parquet(f"data/{name}/{split}.parquet")

    monkeypatch.setattr("urllib.request.urlopen", urlopen)
    monkeypatch.setattr(
        "sys.argv",
        [
            "",
            "data",
            "--sets",
            "trec6",
            "imdb",
            "wnut17",
            "molweni",
            "restaurant8k_qa",
            "llm_babe",
            "llm_stance",
        ],
    )
    with pytest.raises(SystemExit, match=r"Try again with --sets imdb$"):
        runpy.run_path(FOLDER / "build_data.py", run_name="__main__")
    assert built("trec6", "train")["label"].tolist() == ["location", "human"]
    assert [*built("wnut17", "train")["entities"][0]] == [{"start": 3, "end": 11, "label": "location"}]
    assert built("llm_stance", "train")[["label", "gpt_4o"]].to_numpy().tolist() == [["neutral", "agrees"]]
    judged = built("llm_babe", "train").iloc[0].dropna()
    assert (judged["gpt_4_8shot"], judged["gpt_3_5"], "zephyr" in judged) == ("biased", "neutral", False)
    assert 0 < len(built("molweni", "test")) == 20 - len(built("molweni", "train"))
    assert [text for each in built("restaurant8k_qa", "train")["answers"] for text in each["text"]] == ["7"]
    assert set(built("restaurant8k_qa", "test")["context"]) == {"yes"}


def test_a_benchmark_takes_up_only_what_the_same_code_data_and_options_made(monkeypatch):
    monkeypatch.setattr(options, "ROOT", Path())
    for path in map(Path, ["alloop/code.py", "data/rows.csv"]):
        path.parent.mkdir()
        path.write_text("1")

    def result(new, *words):
        parser = options.arguments("")
        for flag in ("--seeds", "--dropout"):
            parser.add_argument(flag)
        monkeypatch.setattr("sys.argv", ["", "--data", "data", "--work", "work", *words])
        return once(options.parse(parser).work / "result.json", lambda: new)

    assert [result(1), result(2), result(3, "--seeds", "9"), result(4, "--dropout", "9")] == [1, 1, 1, 4]
    Path("alloop/code.py").write_text("2")
    assert result(5) == 5
    Path("data/rows.csv").write_text("22")
    assert [result(6), result(7, "--tiny")] == [6, 7]
