"""Counts missed and false merges in a synthetic search of five databases, and times the merging.

The titles and abstracts are those of real reviews. Their authors, numbers and DOIs are generated, as are
the ways in which each database changes a record, so that the right merges are known. The figures are in
docs/papers.md.
"""

import random
import re
import textwrap
import time
from pathlib import Path

import pandas as pd
from lib.data import REVIEWS, read
from lib.options import arguments, parse, sized
from lib.projects import fresh
from lib.results import show

from alloop import Project
from alloop.files.read import Input
from alloop.loop.intake.add import open_files
from alloop.settings import Settings
from alloop.tasks import task_class

COVERAGE = 0.45  # the chance that a database has a paper
NAMES = [
    first + last for first in ("Al", "Bé", "Cor", "Dun", "Fal", "Mü") for last in ("den", "ler", "ton", "ris")
]
SHORT_TITLES = ["Editorial", "Reply", "Introduction", "Correction", "Reply to the letter to the editor"]
TASK = task_class("classification")(Settings(), {})

Paper = dict[str, str]


def papers_of(texts: list[str], rng: random.Random) -> list[Paper]:
    """Return the real papers. A tenth of them get a companion, or a DOI, that invites a false merge."""
    papers: list[Paper] = []

    def add(title: str, abstract: str, **fields: str) -> Paper:
        # Titles that begin alike get the same authors and volume, as companion papers have.
        team, number = random.Random(title.lower()[:20]), len(papers)
        year = team.randrange(1995, 2020)
        paper = {"title": title, "abstract": abstract, "year": str(year), "volume": str(year - 1990)}
        paper |= {
            "authors": "; ".join(f"{name}, A." for name in team.sample(NAMES, 3)),
            "page": str(number + 2),
        }
        papers.append(paper | {"doi": f"10.5555/Paper.{number}" if rng.random() < 0.8 else ""} | fields)
        return papers[-1]

    for text in texts:
        title, _, abstract = text.partition("\n")
        paper = add(" ".join(title.split()).rstrip(". "), " ".join(abstract.split()))
        match rng.randrange(40):
            case 0:
                add(rng.choice(SHORT_TITLES), "")
            case 1:
                add(paper["title"] + rng.choice([": reply", " - Correction", ", part II"]), "")
            case 2:  # an abstract for a meeting, a year earlier
                add(paper["title"], paper["abstract"][:600], year=str(int(paper["year"]) - 1), volume="99")
            case 3:  # a chapter, with the DOI of its book
                paper["doi"] = f"10.5555/book.{len(papers) // 1000}"
    return papers


def as_listed(paper: Paper, database: int, rng: random.Random) -> Paper:
    title, abstract, doi = paper["title"], paper["abstract"], paper["doi"] * (rng.random() < 0.85)
    record = dict(paper)
    match database:
        case 0:
            title, abstract = f"{title}.", re.sub(r"^(?=.)", "BACKGROUND: ", abstract)
        case 1:
            title, abstract = title.upper().replace("-", " "), abstract * (rng.random() < 0.9)
        case 2:
            abstract = (
                f"{abstract} © {paper['year']} The Publisher." if abstract else "[No abstract available]"
            )
            title = re.sub(r"\b(\w{12,})\b", r"<i>\1</i>", title)
        case 3:
            title = title.replace("ized", "ised").replace("ior", "iour") + rng.choice(["", "", ". [Review]"])
            doi, record["authors"] = (
                doi and f"https://doi.org/{doi.lower()}",
                paper["authors"].replace(",", ""),
            )
        case 4:  # a search engine, with snippets, and the year in which a paper first went online
            title = title.partition(": ")[0] if rng.random() < 0.2 else title
            abstract = abstract and abstract[:200] + "…"
            record |= {"year": str(int(paper["year"]) - (rng.random() < 0.15)), "volume": "", "page": ""}
    return record | {"title": title, "abstract": abstract, "doi": doi}


def write(records: list[Paper], database: int, folder: Path) -> Path:
    path = folder / ["pubmed.nbib", "savedrecs.txt", "scopus.csv", "embase.ris", "engine.ris"][database]
    if path.suffix == ".csv":
        pd.DataFrame(records).rename(columns={"page": "Page start"}).to_csv(path, index=False)
        return path
    start, end, gap, tags = [
        ("PMID- 1", "", "  - ", "TI AB DP VI FAU PG LID"),
        ("PT J", "ER", " ", "TI AB PY VL AU BP DI"),
        ("TY  - JOUR", "ER  - ", "  - ", "TI AB PY VL AU SP DO"),
    ][min(database, 2)]
    with path.open("w", encoding="utf-8") as file:
        for record in records:
            fields = record | {"doi": record["doi"] and record["doi"] + " [doi]" * (database == 0)}
            lines = [
                f"{tag:4}- "
                + "\n      ".join(textwrap.wrap(value, 80, break_on_hyphens=False, break_long_words=False))
                if database == 0
                else f"{tag}{gap}{value}"
                for tag, value in zip(tags.split(), fields.values(), strict=True)
                if value
            ]
            file.write("\n".join([start, *lines, end, "\n"]))
    return path


def search(papers: list[Paper], folder: Path, rng: random.Random) -> tuple[list[Path], list[int]]:
    """Write a file for each database. Return their paths, and which paper each of their records is."""
    paths, truth = [], []
    for database in range(5):
        listed = [number for number in range(len(papers)) if rng.random() < COVERAGE]
        paths.append(write([as_listed(papers[n], database, rng) for n in listed], database, folder))
        truth += listed
    return paths, truth


def count_merges(texts: list[str], folder: Path, rng: random.Random) -> None:
    papers = papers_of(texts, rng)
    paths, truth = search(papers, folder, rng)
    files, _ = open_files([*map(Input, paths)], TASK)
    found = pd.DataFrame({"paper": truth, "key": pd.concat(file.rows["key"] for file in files).array})
    pairs, distinct = found.drop_duplicates(), found["paper"].nunique()
    counts = {
        "records": len(found),
        "papers": distinct,
        "items": found["key"].nunique(),
        "right merges to find": len(found) - distinct,
        "missed merges": len(pairs) - distinct,
        "false merges": pairs["key"].duplicated().sum(),
    }
    show("Merges", pd.Series(counts))
    for _, together in pairs[pairs["key"].duplicated(keep=False)].groupby("key"):
        titles = (f"{papers[n]['title'][-70:]} ({papers[n]['volume']})" for n in together["paper"])
        print("Falsely merged:", " | ".join(titles))


def time_merging(texts: list[str], records: int, folder: Path, rng: random.Random) -> None:
    words = " ".join(texts[:2000]).split()
    many = [
        " ".join(rng.choices(words, k=12)) + "\n" + rng.choice(texts).partition("\n")[2]
        for _ in range(int(records / (5 * COVERAGE * 1.075)))
    ]
    paths, truth = search(papers_of(many, rng), folder, rng)
    project, started = Project(folder / "project"), time.process_time()
    project.init(paths, labels=["relevant", "irrelevant"], encoder="ngram")
    made = time.process_time()
    again = project.add(paths[3])
    seconds = {
        f"init of {len(truth):,} records": made - started,
        f"add of one file again, with {again.items} new items": time.process_time() - made,
    }
    show("Seconds of processor time", pd.Series(seconds))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--records", type=int, default=sized(100_000, 200), help="to time; 0 times nothing")
    options = parse(parser)
    rng = random.Random(options.seed)
    texts = pd.concat(read(options, name, "train")["text"] for name in REVIEWS)
    # The reviews hold a few papers twice, which would count as false merges.
    titles = texts.str.partition("\n")[0].str.lower().str.replace(r"\W", "", regex=True)
    texts = texts[~titles.duplicated()].tolist()
    count_merges(texts, fresh(options, "merging"), rng)
    if options.records:
        time_merging(texts, options.records, fresh(options, "merging"), rng)


if __name__ == "__main__":
    main()
