"""How much of the shortlist a large pool's sieve keeps. The pools are small, so the shortlists are too."""

from common import fresh, new_project, read, timed

from alloop.acquisition import sieve
from alloop.acquisition.registry import strategy_for
from alloop.acquisition.search import Search
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder

SAMPLES, LABELS = 100, 1000


def sifted(options):
    return [_sifted(options, name) for name in ("banking77", "ag_news", "trec6", "germeval18")]


def _sifted(options, name):
    rows = read(options, name, "train")[["text", "label"]].head(10_000)
    rows["label"] = rows["label"].sample(LABELS, random_state=0)
    project = new_project(options, fresh(options, "sieve"), rows, encoder="auto", test_size=0)
    project.retrain()
    workspace = Workspace(Folder(project.folder))
    snapshot, model = workspace.snapshot, workspace.model()
    pool, strategy = snapshot.having("unlabeled"), strategy_for(workspace.task, sieve.SIFTED_STRATEGY)

    def best(search):
        chunks = snapshot.chunks(pool.index, model.chunk_size, "Scoring")
        return search.shortlist(map(search.scorer(model, strategy), chunks)).index

    kept = round(sieve.KEPT_SHARE * len(pool))
    probe = snapshot.with_content(pool.nsmallest(sieve.PROBED_ITEMS, "order"))
    temperature = sieve.temperature(model.sampler(SAMPLES, 0)(probe).probs)
    shortlist = best(Search(kept // sieve.KEPT_SHORTLISTS, SAMPLES, 0))
    ours, by_sieve = timed(best, Search(kept, SAMPLES, 0, sieve=temperature))
    theirs, by_samples = timed(best, Search(kept, SAMPLES, 1))
    shares = " and ".join(f"{shortlist.isin(each).mean():.1%}" for each in (by_sieve, by_samples))
    return f"Sifting {name}", ours, "sampling with another seed", theirs, f"they keep {shares}"
