"""Times alloop beside its peers, and times what annotators wait for. It needs an idle machine.

Each part gives one or more rows of one table, and both sides of a row are measured in the same run. The parts
`studio`, `in_watch` and `pulls` start a local Label Studio. The figures are in docs/results-speed.md.
"""

import json

import pandas as pd
from lib.options import arguments, parse
from lib.results import once, show
from lib.speed.encoding import encoding, qa
from lib.speed.prefilter import prefiltered
from lib.speed.rounds import rounds
from lib.speed.scoring import cached, raw
from lib.speed.studio import in_watch, pulls, studio
from lib.speed.waits import a_round, late_round, multilabel_round, ner_round, qa_round, start
from lib.studio import add_studio_option

BESIDE_PEERS = cached, raw, encoding, rounds, qa, studio, start, prefiltered
WAITS = a_round, in_watch, late_round, pulls, qa_round, multilabel_round, ner_round
PARTS = {part.__name__: part for part in (*BESIDE_PEERS, *WAITS)}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--again", action="store_true", help="measure finished parts afresh")
    add_studio_option(parser)
    options, rows = parse(parser), []
    for name in options.parts:
        path = options.work / "speed" / f"{name}.json"
        if options.again:
            path.unlink(missing_ok=True)
        rows += (found := once(path, PARTS[name], options))
        print(name, json.dumps(found), flush=True)
    table = pd.DataFrame(rows, columns=["work", "alloop s", "against", "its s", "notes"])
    table.insert(4, "times faster", table["its s"] / table["alloop s"])
    show("Speed", table.set_index("work"))


if __name__ == "__main__":
    main()
