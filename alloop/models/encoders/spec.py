"""The description of an encoder. The settings give it, a model stores it, and it names cached vectors."""

from typing import Literal, Self

from pydantic import BaseModel

from alloop.models.cache.files import entry_name
from alloop.models.device import Precision, chosen_precision
from alloop.models.encoders.readout import PLAIN, Readout
from alloop.settings import ModelSettings

ON_WORDS = ("cnn", "bilstm", "bidaf", "ngram")  # the values of `encoder` that name no transformer


class EncoderSpec(BaseModel, frozen=True):
    """A model stores this, so that it reads the features that it was trained on whatever the settings say."""

    kind: Literal["transformer", "ngram", "cnn", "bilstm", "bidaf"]
    pretrained: str | None = None  # the transformer or the word vectors, which a model loads but never saves
    revision: str | None = None  # of `pretrained`: a commit or a checksum, or None until it is pinned
    readout: Readout = PLAIN
    window: int
    max_windows: int
    precision: Precision  # of the layers that are frozen
    train_layers: int = 0
    ngrams: bool = False  # whether n-gram counts are among the features
    paired: bool = False  # whether two texts are encoded apart, and then compared
    hidden_size: int = 0  # this and the next are for the networks on word vectors
    tune_vectors: bool = False

    @classmethod
    def of(cls, settings: ModelSettings, auto: str) -> Self:
        """What the settings ask for, where `auto` is the task's default transformer."""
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
        """What the cache calls this transformer's vectors, when they are computed in this precision."""
        readout = self.readout.within(self.window).model_dump_json(exclude_defaults=True)
        return entry_name(self.revision, self.window, self.max_windows, readout, precision)


class EncoderDescription(BaseModel):
    """The part of a stored model's description that says what it reads texts with."""

    encoder: EncoderSpec
