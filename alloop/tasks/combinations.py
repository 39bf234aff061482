"""The table of settings that do not go together, for each kind of model.

A task names the rows that apply to it, and they are checked whenever its project is opened.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from alloop.errors import AlloopError
from alloop.settings import ModelSettings, Settings

WORD_NETWORKS = ("cnn", "bilstm", "bidaf")  # the encoders that train on word vectors


class Conflict(NamedTuple):
    is_in: Callable[[Settings], object]
    message: str  # in which `title` is the task's, and `model` and `training` are sections of the settings


def refuse(
    conflicts: Sequence[Conflict], settings: Settings, error: type[AlloopError], title: str = ""
) -> None:
    """Raise the `error` for the first of the conflicts that is in the settings."""
    for is_in, message in conflicts:
        if is_in(settings):
            raise error(message.format(title=title, model=settings.model, training=settings.training))


def trains_features(model: ModelSettings) -> bool:
    """Whether a classifier's encoder trains with its head, and so is not frozen."""
    return model.encoder != "ngram" and (model.encoder in WORD_NETWORKS or model.train_layers > 0)


def _idle_on_words(name: str, is_in: Callable[[Settings], object]) -> Conflict:
    return Conflict(
        is_in,
        f"{{title}} trains a small network on each word's state and spelling, to which this `{name}` does "
        "not apply. Remove it from alloop.toml.",
    )


CLASSIFIER = (
    Conflict(
        lambda s: s.model.encoder == "bidaf",  # which would otherwise be looked for on the hub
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
        "A `positive` class gets its threshold from ridge regression on frozen features. Leave out either "
        "that, or `cnn`, `bilstm`, `train_layers`, `head` and `bayes`.",
    ),
)

PAIR_CLASSIFIER = (
    *CLASSIFIER,
    Conflict(
        lambda s: s.model.pure and not s.model.train_layers,
        "{title} samples a transformer only with `train_layers`. Leave out `pure`.",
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
        "The metric loss shapes features as they train, and those of {model.encoder!r} are frozen. In "
        "alloop.toml, set `metric_weight` to 0, or choose `cnn`, `bilstm` or a transformer with "
        "`train_layers` above 0.",
    ),
    Conflict(
        lambda s: s.model.ngrams and trains_features(s.model),
        "N-grams can only be joined to a frozen encoder. Set `ngrams` to false in alloop.toml.",
    ),
    Conflict(
        lambda s: s.model.head == "ridge" and trains_features(s.model),
        "Ridge regression needs frozen features, and those of {model.encoder!r} train with the head. In "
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
        "{title} has no {model.encoder!r}. Choose `auto`, `ngram` or a transformer.",
    ),
    _idle_on_words("ngrams", lambda s: s.model.ngrams),
    _idle_on_words("vectors", lambda s: s.model.vectors),
    _idle_on_words("pure", lambda s: s.model.pure),
    _idle_on_words("head", lambda s: s.model.head == "ridge"),
    _idle_on_words("train_layers", lambda s: s.model.train_layers and s.model.encoder == "ngram"),
    _idle_on_words("preset", lambda s: s.training.preset),
    _idle_on_words("metric_weight", lambda s: s.training.metric_weight),
    _idle_on_words("contrastive", lambda s: s.training.contrastive),
)

SPAN_READER = (
    Conflict(
        lambda s: s.model.encoder in ("ngram", "cnn", "bilstm"),
        "{model.encoder!r} cannot point at a span. `bidaf` needs no download either.",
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
