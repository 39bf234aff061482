"""Which network the settings ask for."""

from pydantic import BaseModel

from alloop.models.device import Precision, chosen_precision
from alloop.models.encoders.pin import Pin
from alloop.models.encoders.transformer import PURE_DROPOUT
from alloop.models.neural.bayes import Method
from alloop.settings import ModelSettings

CNN = "cnn"
ON_WORDS = (CNN, "bilstm", "bidaf", "ngram")  # what needs no transformer


class Design(BaseModel, frozen=True):
    """Stored with a model, so that it loads as it was trained whatever the settings have become.

    The defaults are for stored designs that do not say.
    """

    encoder: str
    train_layers: int
    vectors: str | None
    hidden_size: int
    window: int
    bayes: Method
    pure: bool
    dropout: float
    precision: Precision  # of the layers that are frozen
    tune_vectors: bool = False
    max_windows: int = 1
    feature_dropout: float = PURE_DROPOUT
    plain_bidaf: bool = False  # exactly as published
    paper_head: bool = True  # two layers, even where the encoder has an output layer of its own
    pin: Pin | None = None  # of `pretrained`

    @classmethod
    def of(cls, settings: ModelSettings, default_encoder: str, **own: object) -> "Design":
        values = settings.model_dump(include=set(cls.model_fields))
        values["encoder"] = default_encoder if settings.encoder == "auto" else settings.encoder
        return cls.model_validate(values | {"precision": chosen_precision(settings.precision)} | own)

    @property
    def pretrained(self) -> str | None:
        """The encoder or the word vectors that a model loads, but does not save."""
        return self.vectors if self.encoder in ON_WORDS else self.encoder


class NetworkDescription(BaseModel):
    design: Design
    fingerprint: str  # of the design's `pretrained`
