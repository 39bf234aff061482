"""The stored format: every file's place, column and type. See docs/format.md."""

import pyarrow as pa
from pydantic import BaseModel

FORMAT_VERSION = 1

STATE = "project.json"
POOL = "pool.parquet"
LOG = "annotations.parquet"
LABELED = "labeled.parquet"
CURVE = "curve.parquet"
ROUNDS = "rounds"
MODELS = "models"
SIMULATION = "simulation.json"
OWN_NAMES = (POOL, LOG, LABELED, CURVE, ROUNDS, MODELS)

TRAIN, TEST = "train", "test"  # lanes
ACTIVE, RANDOM, GAP = "active", "random", "gap"  # arms
GIVEN, CONTROL, COLD_START = "given", "control", "cold-start"  # `picked_by`, besides TEST and a strategy

# The task's content columns and the user's other columns follow these.
POOL_SCHEMA = pa.schema(
    {
        "id": pa.large_string(),
        "key": pa.large_string(),
        "own_group": pa.large_string(),
        "tie": pa.large_string(),
        "group": pa.large_string(),
        "order": pa.float64(),
        "lane": pa.large_string(),
        "segment": pa.int32(),
    }
)

LOG_SCHEMA = pa.schema(
    {
        "key": pa.large_string(),
        "id": pa.large_string(),
        "round": pa.int32(),
        "event": pa.large_string(),
        "value": pa.large_string(),
        "label": pa.large_string(),
        "source": pa.large_string(),
        "ref": pa.large_string(),
        "annotator": pa.large_string(),
        "seconds": pa.float64(),
        "suggestion": pa.large_string(),
        "answered_at": pa.timestamp("us", "UTC"),
        "recorded_at": pa.timestamp("us", "UTC"),
    }
)

BATCH_SCHEMA = pa.schema(
    {
        "key": pa.large_string(),
        "id": pa.large_string(),
        "round": pa.int32(),
        "arm": pa.large_string(),
        "picked_by": pa.large_string(),
        "rank": pa.int32(),
        "score": pa.float64(),
        "suggestion": pa.large_string(),
    }
)

CURVE_SCHEMA = pa.schema(
    {
        "segment": pa.int32(),
        "labels": pa.int64(),
        "arm": pa.large_string(),
        "metric": pa.large_string(),
        "value": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
        "model_picks": pa.int64(),
        "cold_start_picks": pa.int64(),
        "overlap": pa.float64(),
        "test_items": pa.int64(),
    }
)


def round_file(number: int, name: str) -> str:
    return f"{ROUNDS}/{number:04d}/{name}"


class Segment(BaseModel):
    """A stretch of the campaign over which the pool stayed about the same."""

    first_round: int
    pool_size: int  # items in the whole pool when it began
    test_quota: int  # test items wanted from those that joined in it


class StudioLink(BaseModel, frozen=True):
    """Where tasks went. The address is only compared with the user's own, and never contacted."""

    server: str
    project_id: int
    created_at: str  # tells this project from a later one that was given the same id


class Round(BaseModel):
    number: int
    to: str  # the annotation channel's name
    sent: bool  # false from the moment the batch is picked until all of it has arrived
    studio: StudioLink | None = None


class TrainedModel(BaseModel):
    version: int
    round: int
    labels: int
    labels_digest: str
    metrics: dict[str, float] = {}
    test_items: int = 0
    changed: float | None = None  # the share of test predictions that the last batch changed

    @property
    def folder(self) -> str:
        return f"{MODELS}/{self.version:04d}"


class State(BaseModel):
    """`project.json`."""

    format: int = FORMAT_VERSION
    uid: str
    task: str
    classes: dict[str, str] = {}  # a stable id for each name
    own_test: bool = False
    lane_share: float = 0.0
    segments: list[Segment] = []
    rounds: list[Round] = []
    form: str = ""  # digest of the form last sent, so that the user's own edits to it are left alone
    model: TrainedModel | None = None
