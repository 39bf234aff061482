"""Measures the model together with a source of suggestions, through the real loop.

Each seed holds out another fifth of a set, and a simulated annotator labels alloop's picks from the rest.
`recorded` replays the published answers of language models, and calls none. `spending` replays them from a
server on loopback, to `suggest` with a cap, and `finishing` checks the promise of `route`. `classes` and
`tasks` use synthetic sources: `noisy` errs at random, in steady ways for a class, and `shuffled` tells
nothing. `table` has a simulated source that is good on some of a table's questions and poor on the others.
With `--split validation`, the fifths are cut in another way. The figures are in docs/results-suggestions.md.
"""

import re
import shutil
import sys
from itertools import product

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle, train
from lib.data import read, shuffled, shuffled_by_context
from lib.options import ROOT, arguments, run_parts, sized
from lib.projects import fresh, new_project, saved, workspace_in
from lib.results import once, show
from questions import table

from alloop import Project
from alloop.evaluation.calibration import calibration_error
from alloop.loop.training.calibrate import calibrate
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE
from alloop.tasks.set_values import joined, parts_of

sys.path.append(str(ROOT))  # for the tests' scripted server
from tests.support.chat_server import Said, chat_server
from tests.support.suggesting import text_of

SIX = "gpt_4 gpt_4_8shot zephyr gpt_3_5 mistral_7b falcon_7b"
# For each part: its sets, with their tasks and sources.
CASES = {
    "recorded": {
        "llm_stance": ("classification", ["none", "gpt_4o", "shuffled"]),
        "llm_babe": ("classification", ["none", "gpt_4", "gpt_4_8shot", SIX, "mistral_7b", "shuffled"]),
    },
    "classes": dict.fromkeys(["trec6", "banking77"], ("classification", ["none", "noisy", "shuffled"])),
    "tasks": {
        name: (task, ["none", "noisy", "shuffled"])
        for name, task in {"nlupp_banking": "multilabel", "bc5cdr": "ner", "restaurant8k_qa": "qa"}.items()
    },
}
MOST_ITEMS, BATCHES = sized(3100, 60), sized([50, 100, 150, 300], [20, 10])
WITH_TESTS, HUMAN_SHARE = sized([200, 200, 200], [40]), 0.2
RECORDED = {"llm_stance": "gpt_4o", "llm_babe": "gpt_4"}
MISTAKES = 0.25
TABLES = {"restaurant8k_qa": sized([60, 120], [20])}  # the numbers of texts that people have answered
TABLE_POOL, TABLE_SCORED = sized(200, 30), sized(300, 10)
CELL_MISTAKES = {"good": (0.005, 0.04), "poor": (0.2, 0.55)}  # in cells without an answer, and with one


def splits(options, name, task, seed):
    rows, cut = read(options, name, "train"), int(options.split == "validation")
    rows = (shuffled_by_context(rows) if task == "qa" else shuffled(rows, cut))[: options.items]
    rows = rows.reset_index(drop=True)
    held = np.arange(len(rows)) * 5 // len(rows) == (seed + cut) % 5
    return rows[~held], rows[held]


def synthetic(task, rows, kind, random):
    """Return a made-up source's value for each row."""
    classes, wrong = [*task.classes.names], MISTAKES if kind == "noisy" else 1

    def span(row):
        words = [each.span() for each in re.finditer(r"\w+", row[task.content_columns[-1]])] or [(0, 1)]
        return "{}:{}".format(*words[random.integers(len(words))])

    def with_mistakes(row):
        if not task.labels.is_set:
            return row["value"] if random.random() > wrong else random.choice([span(row), UNANSWERABLE])
        kept = [piece for piece in parts_of(row["value"]) if random.random() > wrong]
        added = (span(row) + ":") * task.labels.quotes_text + random.choice(classes)
        return joined(kept + [added] * (random.random() < 2 * MISTAKES))

    if kind == "shuffled" and not task.labels.quotes_text:
        return random.permutation(rows["value"].to_numpy())
    if task.labels.is_set or not task.has_classes:
        return [*map(with_mistakes, rows.to_dict("records"))]
    slips = {each: random.permutation([other for other in classes if other != each])[:2] for each in classes}
    rates = dict(zip(classes, random.permutation(np.linspace(0.05, 0.45, len(classes))), strict=True))
    return [
        random.choice(slips[each], p=[0.8, 0.2]) if random.random() < rates[each] else each
        for each in rows["value"]
    ]


def start(options, name, task, seed):
    """Make a project whose test set is the held-out fifth. Return it, the oracle and the set's rows."""
    folder, parts = fresh(options, f"suggestions-{name}"), splits(options, name, task, seed)
    changes = {"task": task, "seed": seed} | NO_PREANNOTATION
    files = (saved(rows, folder / f"{number}.parquet") for number, rows in enumerate(parts))
    oracle = read_oracle(options, changes, *files)
    return Campaign(*oracle.open(folder / "project", {})), oracle, pd.concat(parts)


def add_sources(campaign, oracle, published, sources, seed):
    task, folder = oracle.task, campaign.workspace.folder.root
    for source in sources.split():
        if source in published:
            columns = {source: "label", f"{source}_confidence": "confidence"}
            said = published.filter(["text", *columns]).rename(columns=columns)
        else:
            rows = pd.concat([oracle.pool, oracle.test], ignore_index=True)
            values = pd.Series(synthetic(task, rows, source, np.random.default_rng(seed)), dtype="str")
            typed = {task.labels.column: task.labels.display_all(values, rows)}
            said = rows[[*task.content_columns]].assign(**typed)
        Project(folder).add(said, suggestions=source)
    campaign.workspace = workspace_in(folder)


def run(options, name, task, sources, seed):
    campaign, oracle, published = start(options, name, task, seed)
    if sources != "none":
        add_sources(campaign, oracle, published, sources, seed)
    metric, found = oracle.task.metric.name, []
    for k in BATCHES[: options.batches]:
        trained = campaign.round(k, **{"strategy": options.strategy})
        scores = {"together": trained.metrics[metric]}
        scores["alone"] = campaign.workspace.state.model.alone.get(metric, scores["together"])
        if trained.sources:
            scores["best source"] = max(source.metrics[metric] for source in trained.sources)
        if trained.labels == options.calibrate_at:
            scores["calibration error"] = miscalibration(campaign.workspace)
        found.append({"labels": trained.labels} | {key: 100 * score for key, score in scores.items()})
    return found


def miscalibration(workspace):
    trials, model = workspace.trials(), workspace.model()
    alone, model.confidence_map = calibrate(trials, model)
    model.alone.confidence_map = alone
    predicted = model.predict_all(trials.test)
    right = trials.task.metric.right(predicted["value"].tolist(), trials.test)
    return calibration_error(predicted["confidence"].to_numpy(), right)


def chosen(options, sets):
    return [(name, case) for name, case in sets.items() if not options.sets or name in options.sets]


def measure(part):
    def tabulate(options):
        for name, (task, every) in chosen(options, CASES[part]):
            rows = [
                row | {"sources": "all six" if sources == SIX else sources}
                for sources in every
                if not options.sources or sources in options.sources
                for seed in range(options.seeds)
                for row in once(
                    options.work / "suggestions" / f"{name}-{sources}-{seed}.json",
                    *(run, options, name, task, sources, seed),
                )
            ]
            show(name, pd.DataFrame(rows).groupby(["sources", "labels"], sort=False).mean().round(1))

    return tabulate


def labelled(options, name, source, seed, batches, **init):
    """Label some batches without a source. Return the project's folder, its rows, and a replaying server."""
    rows = shuffled(read(options, name, "train"))[: options.items]
    init |= {"labels": sorted(set(rows["label"])), "seed": seed}
    campaign = Campaign.of_rows(options, rows[["id", "text"]], rows["label"], NO_PREANNOTATION, **init)
    for k in batches:
        campaign.round(k)
    recorded = rows.set_index("text")

    def replay(request):
        row = recorded.loc[text_of(request)]
        return Said(row[source], row.get(f"{source}_confidence"))

    return campaign.workspace.folder.root, rows, chat_server(replay)


def copied(options, folder):
    shutil.copytree(folder, copy := fresh(options, "copy"), dirs_exist_ok=True)
    return Project(copy)


def ask(project, source, k):
    project.suggest(source, k=k, say=lambda line: None)


def spend(options, name, source, seed):
    """Return the accuracy on the unlabeled items, after 300 labels and so many recorded answers."""
    folder, rows, server = labelled(options, name, source, seed, BATCHES[:3], test_size=0)
    truth, labels = rows.set_index("id")["label"], sum(BATCHES[:3])

    def accuracy(project):
        predicted = project.predict().set_index("id")["prediction"]
        return 100 * float((predicted == truth[predicted.index]).mean())

    found = {"none": accuracy(Project(folder))}
    caps = {"half, with the labelled": len(rows) // 2, "half of the unlabeled": (len(rows) + labels) // 2}
    with server:
        for cap, k in (caps | {"all": len(rows)}).items():
            ask(project := copied(options, folder), source, k)
            train(workspace_in(project.folder))
            found[cap] = accuracy(project)
    return found


def finish(options, name, source, seed):
    """Route the pool with the recorded answers for some of its items, and check the promise."""
    folder, rows, server = labelled(options, name, source, seed, WITH_TESTS)
    truth, labeled, found = rows.set_index("id")["label"], Project(folder).export()["id"], []
    answers = rows[["id", source]].rename(columns={source: "label"})
    ways = {
        "none": lambda project: None,
        "a file of the labelled items": lambda project: project.add(
            answers[answers["id"].isin(labeled)], suggestions=source
        ),
        "a file of a random half": lambda project: project.add(answers[::2], suggestions=source),
        "suggest, for half": lambda project: ask(project, source, (len(rows) + len(labeled)) // 2),
        "suggest, for all": lambda project: ask(project, source, len(rows)),
    }
    with server:
        for way, bring in ways.items():
            bring(project := copied(options, folder))
            train(workspace_in(project.folder))
            routed = project.route(human_share=HUMAN_SHARE, confidence=0.9)  # A first try gets half the risk.
            automatic = routed.set_index("id").query("route == 'auto'")
            wrong, most = (
                int((automatic["prediction"] != truth[automatic.index]).sum()),
                routed.attrs["most_errors"],
            )
            accuracies = {"promised": 100 * (1 - most / len(rows)), "true": 100 * (1 - wrong / len(rows))}
            found.append({"answers": way, **accuracies, "broken": int(wrong > most)})
    return found


def finishing(options):
    for name, source in chosen(options, RECORDED):
        runs = pd.DataFrame(
            row
            for seed in range(options.seeds)
            for row in once(
                options.work / "finishing" / f"{name}-{seed}.json", finish, options, name, source, seed
            )
        )
        means = runs.groupby("answers", sort=False).agg({"promised": "mean", "true": "mean", "broken": "sum"})
        show(f"Finishing {name}", means.round(1))


def spending(options):
    for name, source in chosen(options, RECORDED):
        runs = pd.DataFrame(
            once(options.work / "spending" / f"{name}-{seed}.json", spend, options, name, source, seed)
            for seed in range(options.seeds)
        ).mean()
        share = 100 * (runs - runs["none"]) / (runs["all"] - runs["none"])
        show(f"Answers for {name}", pd.DataFrame({"accuracy": runs, "share of the gain": share}).round(1))


def simulated_cell(text, cell, quality, random):
    """Return a cell, or else a mistake: no answer, an answer with one word more, or a random word."""
    if random.random() >= CELL_MISTAKES[quality][cell != NO_ANSWER]:
        return cell
    word = random.choice(re.findall(r"\w+", text) or [NO_ANSWER])
    longer = re.search(rf"\S+\s+{re.escape(cell)}|{re.escape(cell)}\s+\S+", text)
    return word if cell == NO_ANSWER else random.choice([NO_ANSWER, longer[0] if longer else word, word])


def weigh_table(options, name, answered, seed):
    """Score each question on other texts of the training file. The seed decides where the source is good."""
    (rows, questions), random = table(options, name, "train"), np.random.default_rng(seed)
    rows = shuffled(shuffled(rows)[: TABLE_POOL + TABLE_SCORED], seed).reset_index(drop=True)
    quality = {each: [*CELL_MISTAKES][(number + seed) % 2] for number, each in enumerate(questions)}
    said = {
        each: [
            simulated_cell(*cell, quality[each], random)
            for cell in zip(rows["text"], rows[each], strict=True)
        ]
        for each in questions
    }
    folder, pool = fresh(options, f"suggestions-{name}"), rows[:TABLE_POOL].copy()
    pool.iloc[answered:, 1:] = ""
    project = new_project(options, folder, pool, questions=questions, test=rows[TABLE_POOL:], seed=seed)
    without = {each.name: each.f1.value for each in train(workspace_in(folder)).questions}
    project.add(rows[["text"]].assign(**said), suggestions="simulated")
    [source] = train(workspace_in(folder)).sources
    return [
        {"texts": answered, "the source is": quality[each.name], "no source": 100 * without[each.name]}
        | {"source": 100 * each.f1, "alone": 100 * each.model_f1, "together": 100 * each.together_f1}
        for each in source.questions
    ]


def tables(options):
    for name, sizes in chosen(options, TABLES):
        runs = pd.DataFrame(
            row
            for size, seed in product(sizes, range(options.seeds))
            for row in once(
                options.work / "table" / f"{name}-{size}-{seed}.json", weigh_table, options, name, size, seed
            )
        )
        runs["lead"] = runs["together"] - runs[["no source", "source"]].max(axis=1)
        groups = runs.groupby(["texts", "the source is"])
        show(
            f"F1 of a question of {name}",
            groups.mean().assign(**{"least lead": groups["lead"].min()}).round(1),
        )


def main():
    parser = arguments(__doc__, [*CASES, "spending", "finishing", "table"])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--sources", nargs="+")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=sized(5))
    parser.add_argument("--items", type=int, default=MOST_ITEMS, help="how many of a set's items are used")
    parser.add_argument("--batches", type=int, default=len(BATCHES))
    parser.add_argument("--strategy")
    parser.add_argument("--calibrate-at", type=int, default=sized(300, 30), help="a number of labels")
    run_parts(
        parser,
        {part: measure(part) for part in CASES}
        | {"spending": spending, "finishing": finishing, "table": tables},
    )


if __name__ == "__main__":
    main()
