"""Describes how a text goes into a transformer, and how the states of its tokens become one vector."""

from typing import Literal

from pydantic import BaseModel, Field

Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


class Layer(BaseModel, frozen=True):
    """A step after the pooling, named as in sentence-transformers."""

    kind: Literal["Dense", "LayerNorm", "Normalize"]
    weights: str | None = None  # the file, within the encoder's folder
    checksum: str | None = None
    activation: str = "Identity"  # a class of `torch.nn`
    residual: bool = False


class Readout(BaseModel, frozen=True):
    """The steps around a transformer that a sentence-transformers model can declare."""

    prompt: str = ""
    lower_case: bool = False
    longest: int | None = Field(default=None, gt=0)  # the most tokens in a window
    pooling: tuple[Pooling, ...] = ("mean",)  # several poolings are concatenated
    pools_prompt: bool = True
    layers: tuple[Layer, ...] = ()
    dimensions: int | None = Field(default=None, gt=0)  # how many leading dimensions are kept

    def within(self, window: int) -> "Readout":
        """Drop a limit on the length that windows of this size never reach, since it changes no vector."""
        return self.model_copy(update={"longest": None}) if (self.longest or 0) >= window else self


PLAIN = Readout()
