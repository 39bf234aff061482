"""The stored format: every file's place, column and type. See docs/format.md."""

from datetime import datetime

import pyarrow as pa
from pydantic import BaseModel

from alloop.hashing import digest
from alloop.results import Baseline, GainEstimate, Judgement
from alloop.store.names import DrawKind, Source

FORMAT_VERSION = 2

STATE = "project.json"
POOL = "pool.parquet"
LOG = "annotations.parquet"
LABELED = "labeled.parquet"
CURVE = "curve.parquet"
ROUTING = "routing.parquet"
SUGGESTIONS = "suggestions.parquet"
ROUNDS = "rounds"
DRAWS = f"{ROUNDS}/draws.parquet"
MODELS = "models"
REPORT = "report.html"
ADOPTED = "label-studio-{}.json"  # what `init --from-studio` downloaded
MERGED = ".alloop/merged-{}.csv"  # lists the records that a command took for the same paper
SIMULATION = "simulation.json"
OWN_NAMES = (POOL, LOG, LABELED, CURVE, ROUTING, SUGGESTIONS, ROUNDS, MODELS, STATE)

AUDITED = "audited.parquet"  # in the model's folder
LABELED_BY = "labeled_by"  # a column of the finished data set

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
        "review": pa.bool_(),
        "ground_truth": pa.bool_(),
        "deletion": pa.large_string(),
        "form": pa.int32(),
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
        "annotators": pa.int32(),
    }
)

ROUTING_SCHEMA = pa.schema(
    {
        "key": pa.large_string(),
        "value": pa.large_string(),
        "confidence": pa.float64(),
        "route": pa.large_string(),
    }
)

DRAWS_SCHEMA = pa.schema({"draw": pa.int32(), "key": pa.large_string(), "chance": pa.float64()})

SUGGESTIONS_SCHEMA = pa.schema(
    {
        "key": pa.large_string(),
        "source": pa.large_string(),
        "value": pa.large_string(),
        "confidence": pa.float64(),
    }
)
AUDITED_SCHEMA = pa.schema({"key": pa.large_string(), "value": pa.large_string()})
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
        "words": pa.int64(),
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


class Screened(BaseModel):
    """What a batch by relevance was picked for and from, and so can speak for."""

    classes: list[str]  # the positive one's id, and those merged into it
    parts: int  # of the pool
    open_rounds: list[int]


class Round(BaseModel):
    number: int
    to: Source
    sent: bool  # false from the moment the batch is picked until all of it has arrived
    studio: StudioLink | None = None
    review: bool = False  # a second look at labelled items, whose answers win
    screened: Screened | None = None


class Draw(BaseModel, frozen=True):
    """A random draw, whose items are in the table of draws. `store/draws.py` writes and reads both."""

    number: int = 0  # from 1, as in the table's column `draw`
    kind: DrawKind
    round: int | None = None  # that sent its items. None if it had nothing to send
    # A draw from a lane follows the pool's random order. Any other has a seed and a frame of its own.
    seed: int = 0  # a draw with the seed of an earlier one extends that one
    file: str | None = None  # a digest of the keys of the file that it was drawn from, or None for the pool
    frame: int | None = None  # how many items it was drawn from
    parts: int = 0  # how many the pool's table had, since later items had no chance to be drawn


class ClassHistory(BaseModel):
    """What renaming and merging leave behind, so that the log and old annotations need no rewriting."""

    former: dict[str, str] = {}  # a name no longer in use, and the id of the class that it now means
    merged: dict[str, str] = {}  # an id no longer in use, and the id that took it in
    first_names: dict[str, str] = {}  # by id, for a renamed class: the name that Label Studio stores


class Listed(BaseModel):
    """How far a Label Studio project has been read."""

    until: datetime  # by the server's clock. Any change before this is in the log
    basis: str  # a digest of all that decides how an annotation is read


class Mark(BaseModel):
    """A change of the classes, for the curve to show."""

    labels: int  # in training at the time
    at: datetime
    rounds: int = 0  # sent by then
    words: str
    added: list[str] = []  # ids of new classes
    offered: bool = False  # whether `review` has offered the old labels that they may affect
    stamped: bool = True  # whether every form that has the new classes says so in its answers
    declared: bool = False  # whether the user named the new classes, and no file's answers brought them


class Gain(BaseModel):
    """What `retrain` made of the gain over random, kept so that `status` needs no model."""

    basis: str  # a digest of the labels and the segment that it holds for
    estimate: GainEstimate | None = None
    obstacle: str | None = None  # why there is no estimate


class TrainedModel(BaseModel):
    version: int
    round: int
    labels: int
    labels_digest: str
    trained_at: datetime | None = None
    reveals_texts: bool = False  # whether its weights hold rare words of its training texts
    known_classes: list[str] = []  # the ids that its training labels say anything about
    metrics: dict[str, float] = {}
    test_items: int = 0
    changed: float | None = None  # the share of test predictions that the last batch changed
    gain: Gain | None = None
    words: int | None = None  # in its training texts, for a task that is paid by the word
    baseline: Baseline | None = None  # whose `answer` is a value
    positives: int | None = None  # among its test labels, if it has a `positive` class
    suggested: str = ""  # as the project's was
    beside_sources: dict[str, dict[str, float]] = {}  # its scores on the test items that each one answers
    confidence_map: dict[str, float] = {}  # the fields of its `ConfidenceMap`, if it has one
    excluded: list[str] = []  # as the project's was
    unpredicted: list[str] = []  # classes, by id. Looked for once predictions have settled

    @property
    def folder(self) -> str:
        return f"{MODELS}/{self.version:04d}"

    def without_scores(self) -> "TrainedModel":
        """Without all that was measured on test labels."""
        scores = {"metrics", "test_items", "gain", "baseline", "beside_sources"}
        return TrainedModel(**self.model_dump(exclude=scores | {"changed", "positives", "unpredicted"}))


class State(BaseModel):
    """`project.json`."""

    format: int = FORMAT_VERSION
    uid: str
    task: str
    classes: dict[str, str] = {}  # a stable id for each name
    class_history: ClassHistory = ClassHistory()
    marks: list[Mark] = []
    own_test: bool = False
    lane_share: float = 0.0
    spares_labels: bool = False  # whether labels from files all train, as the few of a rare class must
    screening: bool = False  # whether screening began before any test item was sent, and so took the lane
    segments: list[Segment] = []
    rounds: list[Round] = []
    form: str = ""  # digest of the form last sent, so that the user's own edits to it are left alone
    review_links: list[StudioLink] = []  # the Label Studio projects that hold only reviews
    review_form: str = ""  # as `form`, for those
    model: TrainedModel | None = None
    routing: str | None = None  # what the last routing of the pool promised
    routing_classes: list[str] = []  # the `known_classes` of the model that made it
    routing_excluded: list[str] = []  # who was `excluded` when it was made
    excluded: list[str] = []  # the setting, folded, as `labeled.parquet` last followed it
    judged: dict[str, Judgement] = {}  # by annotator, as the last `retrain` found
    judged_basis: str = ""  # a digest of the votes and the model's settings that it holds for
    suggested: str = ""  # a digest of the suggestions, if there are any
    draws: list[Draw] = []
    parts: dict[str, int] = {}  # how many each table has, so that a lost one is noticed
    pulled: dict[str, str] = {}  # for each Label Studio project, a digest of how it stood at the last pull
    listed: dict[str, Listed] = {}  # for each too
    # For each too: the digests of a few annotations, with their tasks' ids.
    witnesses: dict[str, dict[str, int]] = {}
    erasing: dict[str, list[str]] = {}  # by server: keys of removed items that may still have tasks there
    removals: int = 0  # how many times `remove` has changed the project
    erased_model: int | None = None  # the version of a model that `remove` deleted, until another is trained

    @property
    def model_identity(self) -> str | None:
        """Tells the current model from all others, so that its threshold is applied to no other."""
        model = self.model
        return digest(self.uid, model.version, model.labels_digest, model.trained_at) if model else None

    @property
    def studio_rounds(self) -> list[Round]:
        return [round_ for round_ in self.rounds if round_.studio]
