"""Measures how much of the shortlist the prefilter for large pools keeps, on pools of up to 10,000 items."""

from alloop.acquisition import prefilter
from alloop.acquisition.registry import strategy_for
from alloop.acquisition.search import Search
from lib.data import read
from lib.options import sized
from lib.projects import fresh, new_project, workspace_in
from lib.timing import timed

SETS = sized(("banking77", "ag_news", "trec6", "germeval18"), ("trec6",))
SAMPLES, LABELS, POOL = 100, sized(1000), sized(10_000, 150)


def prefiltered(options):
    return [_prefiltered(options, name) for name in SETS]


def _prefiltered(options, name):
    rows = read(options, name, "train")[["text", "label"]].head(POOL)
    rows["label"] = rows["label"].sample(LABELS, random_state=0)
    project = new_project(options, fresh(options, "prefilter"), rows, encoder="auto", test_size=0)
    project.retrain()
    workspace = workspace_in(project.folder)
    snapshot, model = workspace.snapshot, workspace.model()
    pool, strategy = snapshot.having("unlabeled"), strategy_for(workspace.task, prefilter.STRATEGY)

    def best(search):
        chunks = snapshot.chunks(pool.index, model.chunk_size, "Scoring")
        return search.shortlist(map(search.scorer(model, strategy), chunks)).index

    kept = round(prefilter.KEPT_SHARE * len(pool))
    probe = snapshot.with_content(pool.nsmallest(prefilter.PROBED_ITEMS, "order"))
    temperature = prefilter.temperature(model.sampler(SAMPLES, 0)(probe).probs)
    shortlist = best(Search(kept // prefilter.KEPT_SHORTLISTS, SAMPLES, 0))
    ours, by_prefilter = timed(best, Search(kept, SAMPLES, 0, prefilter_temperature=temperature))
    theirs, by_samples = timed(best, Search(kept, SAMPLES, 1))
    shares = " and ".join(f"{shortlist.isin(each).mean():.1%}" for each in (by_prefilter, by_samples))
    return f"Prefiltering {name}", ours, "sampling with another seed", theirs, f"they keep {shares}"
