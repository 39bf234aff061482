"""A model that was trained before some of its classes were merged."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from alloop.models.base import Model, Sampler


def with_merges(model: Model, merged: Mapping[str, str]) -> Model:
    return _Merged(model, dict(merged)) if merged else model


class _Merged(Model):
    def __init__(self, model: Model, merged: dict[str, str]) -> None:
        self._model, self._merged = model, merged
        self.chunk_size, self.can_pick = model.chunk_size, model.can_pick

    def predict(self, items: pd.DataFrame) -> pd.DataFrame:
        return self._model.predict(items).replace({"value": self._merged})

    def sampler(self, samples: int, seed: int) -> Sampler:
        return self._model.sampler(samples, seed)

    def save(self, folder: Path) -> None:
        self._model.save(folder)

    @property
    def pretrained(self) -> list[str]:
        return self._model.pretrained
