"""alloop beside its peers, in one run. It needs an idle machine, and the peers in requirements.txt."""

import json
import statistics

import pandas as pd
from common import arguments, fresh, new_project, once, parse, read, run_command, run_python
from speed_encoding import encoding, qa
from speed_rounds import rounds
from speed_scoring import cached, raw
from speed_sieve import sifted
from speed_studio import studio
from speed_tasks import multilabel_round, ner_round, qa_round
from speed_waits import a_round, in_watch, late_round, pulls


def start(options):
    train, folder = read(options, "banking77", "train"), fresh(options, "start")
    rows = train.assign(label=train["label"].sample(1000, random_state=0))
    project = new_project(options, folder, rows, encoder="ngram")
    project.retrain()
    project.acquire(250, to=folder / "batch.csv")
    commands = {
        "import pandas": lambda: run_python("-c", "import pandas"),
        "--help": lambda: run_command("--help"),
        "status": lambda: run_command("status", "-C", folder),
    }
    runs = [{name: command()[0] for name, command in commands.items()} for _ in range(9)]
    seconds = {name: statistics.median(run[name] for run in runs) for name in commands}
    return [
        (name, seconds[name], "import pandas", seconds["import pandas"], "") for name in ("--help", "status")
    ]


def main():
    waits = a_round, in_watch, late_round, pulls, qa_round, multilabel_round, ner_round
    parts = {
        part.__name__: part for part in (cached, raw, encoding, rounds, qa, studio, start, sifted, *waits)
    }
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--again", action="store_true", help="measure finished parts afresh")
    options = parse(parser)
    rows = []
    for name in options.parts:
        path = options.work / "speed" / f"{name}.json"
        if options.again:
            path.unlink(missing_ok=True)
        rows += (found := once(path, parts[name], options))
        print(name, json.dumps(found), flush=True)
    table = pd.DataFrame(rows, columns=["work", "alloop s", "against", "its s", "notes"])
    table.insert(4, "times faster", table["its s"] / table["alloop s"])
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
