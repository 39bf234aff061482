"""Finds the papers' networks and heads by the setting that asks for each.

They are in `alloop.papers`, which imports the models and the tasks, so those cannot import it in turn. A part
is imported here only when a setting or a stored model names it.
"""

from pkgutil import resolve_name
from typing import Any

PAPERS_PARTS = {
    "encoder=cnn": "alloop.papers.networks.classifiers:CnnEncoder",
    "encoder=bilstm": "alloop.papers.networks.classifiers:LstmEncoder",
    "encoder=bidaf": "alloop.papers.networks.span_reader:BidafEncoder",
    "vectors": "alloop.papers.networks.word_vectors:vectors_revision",
    "metric_weight": "alloop.papers.networks.metric_loss:metric_loss",
    "head=dropout": "alloop.papers.heads.dropout:DropoutHead",
    "bayes=backprop, head": "alloop.papers.heads.backprop:BackpropHead",
    "bayes=backprop": "alloop.papers.networks.backprop:GaussianPosterior",
    "bayes=backprop, frozen": "alloop.papers.heads.backprop:GaussianHead",
    "pure": "alloop.papers.networks.pure:Sampled",
    "pure, frozen": "alloop.papers.networks.pure:SampledVectors",
    "preset=liu-2020": "alloop.papers.networks.presets:LIU_2020",
}


def from_papers(setting: str) -> Any:
    return resolve_name(PAPERS_PARTS[setting])
