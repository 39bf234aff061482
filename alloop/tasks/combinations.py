"""The table of settings that do not go together, for each kind of model.

A task names the rows that apply to it, and they are checked whenever its project is opened.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from alloop.errors import AlloopError
from alloop.settings import ModelSettings, Settings

WORD_NETWORKS = ("cnn", "bilstm", "bidaf")  # the encoders that train on word vectors


class Conflict(NamedTuple):
    """A test for settings that do not go together, and the message that refuses them."""

    is_in: Callable[[Settings], object]
    # A format string with the task's `title`, and the sections `model` and `training` of the settings.
    message: str


def refuse(
    conflicts: Sequence[Conflict], settings: Settings, error: type[AlloopError], title: str = ""
) -> None:
    """Raise `error` with the message of the first conflict that the settings have."""
    for is_in, message in conflicts:
        if is_in(settings):
            raise error(message.format(title=title, model=settings.model, training=settings.training))


def trains_features(model: ModelSettings) -> bool:
    """Return whether a classifier's encoder trains together with its head, and so is not frozen."""
    return model.encoder != "ngram" and (model.encoder in WORD_NETWORKS or model.train_layers > 0)


def _unused_by_word_model(name: str, is_in: Callable[[Settings], object]) -> Conflict:
    return Conflict(
        is_in,
        f"{{title}} trains a small network on each word's state and spelling, to which this `{name}` does "
        "not apply. Remove it from alloop.toml.",
    )


CLASSIFIER = (
    Conflict(
        lambda s: s.model.encoder == "bidaf",  # Otherwise it would be looked up on the Hugging Face hub.
        "The encoder 'bidaf' is not available for classification. "
        "Choose `auto`, `ngram`, `cnn`, `bilstm`, a Hugging Face name or a folder.",
    ),
    Conflict(
        lambda s: (
            s.positive
            and (
                s.model.encoder in WORD_NETWORKS
                or s.model.train_layers
                or s.model.head == "dropout"
                or s.model.bayes == "backprop"
            )
        ),
        "A `positive` class gets its threshold from ridge regression on frozen features. In alloop.toml, "
        "either leave out `positive`, or use no `cnn`, `bilstm`, `train_layers`, `head` or `bayes`.",
    ),
)

PAIR_CLASSIFIER = (
    *CLASSIFIER,
    Conflict(
        lambda s: s.model.pure and not s.model.train_layers,
        "{title} samples a transformer only if `train_layers` is above 0. Leave out `pure`.",
    ),
)

# These settings would do nothing, and so mislead a comparison. They are refused only when a classifier is
# about to be trained, because a stored one still predicts rightly with them.
CLASSIFIER_TRAINING = (
    Conflict(
        lambda s: s.model.train_layers and s.model.encoder in (*WORD_NETWORKS, "ngram"),
        "`train_layers` is for transformers, and the encoder is {model.encoder!r}. "
        "Set it to 0 in alloop.toml, or choose another `encoder`.",
    ),
    Conflict(
        lambda s: s.training.metric_weight and not trains_features(s.model),
        "The metric loss needs an encoder that trains, and {model.encoder!r} is frozen. In "
        "alloop.toml, set `metric_weight` to 0, or choose `cnn`, `bilstm` or a transformer with "
        "`train_layers` above 0.",
    ),
    Conflict(
        lambda s: s.model.ngrams and trains_features(s.model),
        "N-grams can only be joined to a frozen encoder. Set `ngrams` to false in alloop.toml.",
    ),
    Conflict(
        lambda s: s.model.head == "ridge" and trains_features(s.model),
        "Ridge regression needs frozen features, and the encoder {model.encoder!r} is set to train. In "
        'alloop.toml, set `head` to "auto", or choose a frozen encoder with `train_layers` at 0.',
    ),
    Conflict(
        lambda s: s.model.head == "dropout" and s.model.bayes == "backprop",
        'Bayes-by-Backprop has no dropout to train the head with. In alloop.toml, set `head` to "auto", '
        'or `bayes` to "dropout".',
    ),
    Conflict(
        lambda s: (
            s.training.contrastive
            and (not s.model.train_layers or s.training.metric_weight or s.model.bayes != "dropout")
        ),
        "Contrastive tuning is for a transformer's top layers, in place of any other loss. In alloop.toml, "
        "set `train_layers` above 0, and leave out `metric_weight` and `bayes`.",
    ),
    Conflict(
        lambda s: s.training.preset and trains_features(s.model),
        "The preset {training.preset!r} is for QA. Remove `preset` from alloop.toml.",
    ),
)

WORD_MODEL = (
    Conflict(
        lambda s: s.model.encoder in WORD_NETWORKS,
        "{title} has no {model.encoder!r} encoder. Choose `auto`, `ngram` or a transformer.",
    ),
    _unused_by_word_model("ngrams", lambda s: s.model.ngrams),
    _unused_by_word_model("vectors", lambda s: s.model.vectors),
    _unused_by_word_model("pure", lambda s: s.model.pure),
    _unused_by_word_model("head", lambda s: s.model.head == "ridge"),
    _unused_by_word_model("train_layers", lambda s: s.model.train_layers and s.model.encoder == "ngram"),
    _unused_by_word_model("preset", lambda s: s.training.preset),
    _unused_by_word_model("metric_weight", lambda s: s.training.metric_weight),
    _unused_by_word_model("contrastive", lambda s: s.training.contrastive),
)

SPAN_READER = (
    Conflict(
        lambda s: s.model.encoder in ("ngram", "cnn", "bilstm"),
        "The encoder {model.encoder!r} cannot point at a span, which question answering needs. Choose "
        "`auto`, a transformer, or `bidaf`, which needs no download.",
    ),
    Conflict(
        lambda s: s.training.contrastive,
        "Contrastive tuning needs classes. Remove `contrastive` from alloop.toml.",
    ),
    Conflict(
        lambda s: s.model.head == "ridge",
        'Ridge regression cannot point at a span. Set `head` in alloop.toml to "auto".',
    ),
)

TABLE_READER = (
    *SPAN_READER,
    Conflict(
        lambda s: s.model.pure or s.model.bayes == "backprop" or s.training.preset,
        "{title} has a head of its own, which is sampled by dropout, and so cannot use the paper's networks. "
        "Remove `pure`, `bayes` and `preset` from alloop.toml.",
    ),
)
