"""The command `check`, which reports this machine's device, its speed, and its agreement with a plain CPU."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd
import torch

from alloop.defaults import DEFAULT_TASK
from alloop.hardware import current_hardware, using
from alloop.models.base import Resources
from alloop.models.cache.layout import Cache
from alloop.models.device import encoding_device
from alloop.models.encoders.frozen import frozen_spec
from alloop.models.encoders.spec import ON_WORDS, EncoderSpec
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.notes import collecting
from alloop.notes.upkeep import UpkeepNote
from alloop.results import Checked
from alloop.settings import ModelSettings, Settings
from alloop.tasks import task_class

TEXTS, LABELS = 400, 100
LEAST_COSINE, LEAST_SAME = 0.98, 0.95


def check_machine(settings: ModelSettings, root: Path) -> Checked:
    """Encode and classify synthetic messages here, and again on the CPU in float32, and compare the two.

    This uses the project's encoder if that reads whole texts, and otherwise the default one.
    """
    rows = task_class(DEFAULT_TASK).synthetic_data(0)[:TEXTS]
    frozen = settings.encoder not in ON_WORDS
    settings = ModelSettings(encoder=settings.encoder if frozen else "auto", precision=settings.precision)
    here = _run(settings, root, rows)
    with using(replace(current_hardware(), device="cpu")):
        usual = _run(settings.model_copy(update={"precision": "float32"}), root, rows)
    cosine = float((here.vectors * usual.vectors).sum(1).min())
    same = float((here.answers == usual.answers).mean())
    device = encoding_device()
    if device.type == "cpu" and current_hardware().device == "auto" and torch.backends.mps.is_available():
        UpkeepNote.APPLE_GPU.tell()
    return Checked(
        device=f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device),
        threads=torch.get_num_threads(),
        encoder=str(here.spec.pretrained),
        precision=here.spec.precision,
        texts_per_second=here.pace,
        cpu_texts_per_second=usual.pace,
        least_cosine=cosine,
        same_predictions=same,
        agrees=cosine >= LEAST_COSINE and same >= LEAST_SAME,
    )


@dataclass(frozen=True)
class _Run:
    spec: EncoderSpec
    vectors: torch.Tensor
    answers: "pd.Series[str]"
    pace: float


@collecting()  # The result's own fields say how the encoder ran.
def _run(settings: ModelSettings, root: Path, rows: pd.DataFrame) -> _Run:
    """Encode and classify the rows with an empty cache, so that everything is computed."""
    with TemporaryDirectory(prefix="alloop-") as cache:
        encoder = FrozenTransformer(frozen_spec(settings), root, Cache(Path(cache)))
        texts = rows["text"].tolist()
        encoder.encode(["Loads the encoder."])
        started = perf_counter()
        vectors = encoder.encode(texts)
        pace = len(set(texts)) / (perf_counter() - started)
        task = task_class(DEFAULT_TASK)(Settings(model=settings, labels=sorted(set(rows["label"]))), {})
        items = rows.assign(key=task.keys(rows), value=rows["label"].map(task.classes.require))
        learner = task.learner(Resources(root, Path(cache), items.head))
        model = learner.fit(items[:LABELS], items["value"][:LABELS].tolist(), 0)
        return _Run(encoder.spec, vectors, model.predict_all(items[LABELS:])["value"], pace)
