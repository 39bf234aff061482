"""What a stored model records of its encoder, so that it always reads the features it was trained on."""

from typing import Literal

from pydantic import BaseModel, Field

from alloop.hashing import digest

Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


class Layer(BaseModel, frozen=True):
    """A step after the pooling, named as in sentence-transformers."""

    kind: Literal["Dense", "LayerNorm", "Normalize"]
    weights: str | None = None  # the file, within the encoder's folder
    checksum: str | None = None
    activation: str = "Identity"  # a class of `torch.nn`
    residual: bool = False


class Readout(BaseModel, frozen=True):
    """How a text goes into an encoder, and how its tokens' states become one vector."""

    prompt: str = ""
    lower_case: bool = False
    longest: int | None = Field(default=None, gt=0)  # tokens in a window
    pooling: tuple[Pooling, ...] = ("mean",)  # several are joined side by side
    pools_prompt: bool = True
    layers: tuple[Layer, ...] = ()
    dimensions: int | None = Field(default=None, gt=0)  # how many of the first are kept

    @property
    def name(self) -> str:
        """For caches and fingerprints. Fields at their defaults are left out, so more can be added."""
        return "mean" if self == PLAIN else digest(self.model_dump_json(exclude_defaults=True))

    def within(self, window: int) -> "Readout":
        """Without a limit that windows of this size never reach, since that makes the same vectors."""
        return self.model_copy(update={"longest": None}) if (self.longest or 0) >= window else self


PLAIN = Readout()


class Pin(BaseModel, frozen=True):
    revision: str
    readout: Readout | None = None  # None for word vectors, and for a stored model that read the plain one


def revision_of(pin: Pin | None) -> str | None:
    return pin.revision if pin else None


def readout_of(pin: Pin | None) -> Readout:
    return (pin and pin.readout) or PLAIN
