"""Times scoring with 100 samples, from cached features and from raw text, beside baal."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from alloop.acquisition.search import Search
from alloop.acquisition.strategies import DropoutEntropy
from alloop.models.device import seeded
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.linear.head import Features, LinearHead
from alloop.models.products import dense_product
from alloop.models.text.ngrams import Rows
from alloop.tasks.classification.learner.classifier import Classifier
from lib.data import read
from lib.options import sized
from lib.peers import installed
from lib.projects import fresh, new_project, workspace_in
from lib.timing import by_turns, timed

SAMPLES, DROPOUT, ITEMS = 100, 0.3, sized(10_003, 100)
# Each head's width and classes. The first has MiniLM's width, and the second is the default head after 1,000
# labels of Banking77.
HEADS = ((384, 20), (1077, 77))
POOL, LABELS, RAW_ITEMS, PEER_RAW_ITEMS = sized(3000), sized(1000), sized(4000), sized(32)


class HeadAlone(Classifier):
    """alloop's sampled head, on features that are ready."""

    def __init__(self, head, features):
        super().__init__(list(range(len(head.bias))), len(head.bias), SAMPLES)
        self._head, self._features = head, features

    def sampler(self, samples, seed):
        head = self._head.with_dropout(DROPOUT, samples, seeded(seed))

        def sample(items):
            dense = self._features[items.index[0] : items.index[-1] + 1]
            return self._samples(head.likely_logits(Features(dense, Rows((len(dense), 0)))), None, None)

        return sample

    logits = save = None


def shortlist(model, items):
    search, size = Search(1250, SAMPLES, 0), model.chunk_size
    score = search.scorer(model, DropoutEntropy())
    return search.shortlist(score(items[start : start + size]) for start in range(0, len(items), size))


def baal_scores(network, items, batch_size, collate=None):
    import structlog
    from baal.active.heuristics import Entropy
    from baal.bayesian.dropout import patch_module
    from baal.modelwrapper import ModelWrapper, TrainingArgs

    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # or baal logs every call
    arguments = TrainingArgs(batch_size=batch_size, workers=0, use_cuda=False)
    arguments.collate_fn = collate or arguments.collate_fn
    wrapper = ModelWrapper(patch_module(network, inplace=False), arguments)
    return Entropy().get_uncertainties_generator(
        wrapper.predict_on_dataset_generator(items, SAMPLES, verbose=False)
    )


def cached(options):
    has_peer = installed("baal")
    return [row for width, classes in HEADS for row in _cached(width, classes, has_peer)]


def _cached(width, classes, has_peer):
    """The features and weights are synthetic, since the times do not depend on their values."""
    torch.manual_seed(0)
    features, layer = torch.randn(ITEMS, width), nn.Linear(width, classes).requires_grad_(False)
    model = HeadAlone(LinearHead(layer.weight.T, torch.empty(0, classes), layer.bias), features)
    items = pd.DataFrame({"key": [f"x{row:016x}" for row in range(ITEMS)]})
    folded, network = torch.randn(width, SAMPLES * classes), nn.Sequential(nn.Dropout(DROPOUT), layer)

    def product():
        for chunk in features.split(model.chunk_size):
            chunk @ folded

    turned = folded.T.contiguous()

    def own_product():
        for chunk in features.split(model.chunk_size):
            dense_product(chunk, turned)

    calls = {"alloop": lambda: shortlist(model, items), "product": product, "own": own_product}
    ours, theirs = by_turns(calls, sized(15)), np.nan
    if has_peer:
        rows = torch.utils.data.TensorDataset(features)
        baal_scores(
            network, torch.utils.data.TensorDataset(features[:64]), 32
        )  # so its imports are not timed
        theirs = min(timed(baal_scores, network, rows, size)[0] for size in (32, 256))
    work = f"Cached features: {ITEMS:,} × {width}, {classes} classes"
    return [
        (work, ours["alloop"], "baal", theirs, "the faster of batches of 32 and 256"),
        (work, ours["alloop"], "the bare product", ours["product"], "PyTorch's @"),
        (work, ours["alloop"], "the bare product", ours["own"], "through oneDNN, as alloop does it"),
    ]


class WholeTransformer(nn.Module):
    def __init__(self, classes):
        from transformers import AutoModel

        super().__init__()
        self.encoder = AutoModel.from_pretrained(DEFAULT_TRANSFORMER)
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(384, classes))

    def forward(self, tokens):
        present = tokens > 0
        states = self.encoder(input_ids=tokens, attention_mask=present).last_hidden_state
        return self.head((states * present[..., None]).sum(1) / present.sum(1, keepdim=True))


def raw(options):
    """Score texts that are in no cache, under a model of 1,000 labels. Both sides have loaded their model."""
    train = read(options, "banking77", "train").sample(frac=1, random_state=0)
    pool, items = (
        train[:POOL].assign(label=train["label"][:LABELS]),
        train[POOL:].rename(columns={"id": "key"}),
    )
    project = new_project(options, fresh(options, "raw"), pool, {"model.cache": "cache"}, test_size=0)
    project.retrain()
    model = workspace_in(project.folder).model()
    shortlist(model, items[-8:])
    ours = timed(shortlist, model, items[:RAW_ITEMS])[0]
    theirs = _baal_on_texts(items["text"][:RAW_ITEMS]) if installed("baal") else np.nan
    note = f"extrapolated from {PEER_RAW_ITEMS} texts"
    return [(f"Raw text: {RAW_ITEMS:,} of Banking77", ours, "baal, whole transformer", theirs, note)]


def _baal_on_texts(texts):
    """Extrapolate baal's seconds from a few texts of every length. None is padded, which favours baal."""
    from transformers import AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(DEFAULT_TRANSFORMER), WholeTransformer(77)
    texts = sorted(texts, key=lambda text: len(tokenizer.encode(text)))
    texts = [
        texts[row] for row in ((np.arange(PEER_RAW_ITEMS) + 0.5) * RAW_ITEMS / PEER_RAW_ITEMS).astype(int)
    ]

    def collate(batch):
        return tokenizer(batch, padding=True, return_tensors="pt")["input_ids"], None

    baal_scores(network, texts[:1], 1, collate)
    return timed(baal_scores, network, texts, 1, collate)[0] * RAW_ITEMS / PEER_RAW_ITEMS
