"""The description of an encoder. The settings give it, a model stores it, and it names cached vectors."""

from typing import Literal, Self

from pydantic import BaseModel

from alloop.models.cache.files import entry_name
from alloop.models.device import Precision, chosen_precision
from alloop.models.encoders.readout import PLAIN, Readout
from alloop.settings import ModelSettings

ON_WORDS = ("cnn", "bilstm", "bidaf", "ngram")  # the values of `encoder` that name no transformer


class EncoderSpec(BaseModel, frozen=True):
    """A model stores this, so that it gets the features that it was trained on if the settings change."""

    kind: Literal["transformer", "ngram", "cnn", "bilstm", "bidaf"]
    pretrained: str | None = None  # the transformer or the word vectors, which a model loads but never saves
    revision: str | None = None  # the commit or checksum of `pretrained`, or None until it is pinned
    readout: Readout = PLAIN
    window: int
    max_windows: int | None  # None if a text is read to its end
    precision: Precision  # the precision of the frozen layers
    train_layers: int = 0
    ngrams: bool = False  # whether n-gram counts are among the features
    paired: bool = False  # whether two texts are encoded apart, and then compared
    hidden_size: int = 0  # this field and the next apply to the networks on word vectors
    tune_vectors: bool = False

    @classmethod
    def of(cls, settings: ModelSettings, auto: str) -> Self:
        """Describe the encoder that the settings ask for. `auto` is the task's default transformer."""
        own: dict[str, object] = {"kind": settings.encoder, "precision": chosen_precision(settings.precision)}
        taken = {"window", "max_windows"}
        if settings.encoder not in ON_WORDS:
            own |= {
                "kind": "transformer",
                "pretrained": auto if settings.encoder == "auto" else settings.encoder,
            }
            taken.add("train_layers")
        elif settings.encoder != "ngram":
            own["pretrained"] = settings.vectors
            taken |= {"hidden_size", "tune_vectors"}
        return cls.model_validate(settings.model_dump(include=taken) | own)

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def vectors_name(self, precision: Precision) -> str:
        """Return the cache's name for this transformer's vectors when computed in this precision."""
        readout = self.readout.within(self.window).model_dump_json(exclude_defaults=True)
        return entry_name(self.revision, self.window, self.max_windows, readout, precision)


class EncoderDescription(BaseModel):
    """The part of a stored model's description that names its encoder."""

    encoder: EncoderSpec
