"""Defines the stored format: every file's name, columns and types. See docs/format.md."""

from datetime import datetime

import pyarrow as pa
from pydantic import BaseModel

from alloop.hashing import digest
from alloop.results import Baseline, FinishPoint, GainEstimate, Judgement, QuestionScore
from alloop.store.names import DrawKind, Source

FORMAT_VERSION = 2

STATE = "project.json"
POOL = "pool.parquet"
LOG = "annotations.parquet"
LABELED = "labeled.parquet"
CURVE = "curve.parquet"
ROUTING = "routing.parquet"
SUGGESTIONS = "suggestions.parquet"
UNUSABLE = "unusable.parquet"
ROUNDS = "rounds"
DRAWS = f"{ROUNDS}/draws.parquet"
DRAFTS = f"{ROUNDS}/drafts.parquet"
MODELS = "models"
REPORT = "report.html"
ADOPTED = "label-studio-{}.json"  # what `init --from-studio` downloaded
MERGED = ".alloop/merged-{}.csv"  # lists the records that a command took for the same paper
SIMULATION = "simulation.json"
TABLES = (POOL, LOG, LABELED, CURVE, ROUTING, SUGGESTIONS, UNUSABLE)
OWN_NAMES = (*TABLES, ROUNDS, MODELS, STATE)

AUDITED = "audited.parquet"  # in the model's folder
GUESSES = "guesses.parquet"  # the same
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
        "passage_offsets": pa.large_string(),
        "settled": pa.large_string(),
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
DRAFTS_SCHEMA = pa.schema(
    {"draw": pa.int32(), "key": pa.large_string(), "value": pa.large_string(), "confidence": pa.float64()}
)

SUGGESTIONS_SCHEMA = pa.schema(
    {
        "key": pa.large_string(),
        "source": pa.large_string(),
        "value": pa.large_string(),
        "confidence": pa.float64(),
        "for_checking": pa.bool_(),
    }
)
UNUSABLE_SCHEMA = pa.schema(dict.fromkeys(["key", "source", "cause"], pa.large_string()))
AUDITED_SCHEMA = pa.schema({"key": pa.large_string(), "value": pa.large_string()})
GUESSES_SCHEMA = pa.schema({"key": pa.large_string(), "value": pa.large_string(), "confidence": pa.float64()})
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
    pool_size: int  # the number of items in the whole pool when the segment began
    test_quota: int  # how many test items to take from the items that joined during the segment


class StudioLink(BaseModel, frozen=True):
    """A Label Studio project that tasks were sent to.

    The stored address is only compared with the server that the user's environment names, and is never
    contacted.
    """

    server: str
    project_id: int
    created_at: str  # distinguishes the project from a later one that was given the same id


class Screened(BaseModel):
    """What a screening batch was picked for and from, which limits the items that it is evidence about."""

    classes: list[str]  # the ids of the positive class and of the classes merged into it
    parts: int  # how many parts the pool had
    open_rounds: list[int]  # the rounds that still had items out


class Round(BaseModel):
    """One batch, and where it was sent."""

    number: int
    to: Source
    sent: bool  # false from the moment the batch is picked until all of it has arrived
    studio: StudioLink | None = None
    review: bool = False  # whether the batch is a review, whose answers win over earlier ones
    screened: Screened | None = None


class Draft(BaseModel, frozen=True):
    """The model's labels for some unlabeled items, fixed so that an audit can bound their mistakes."""

    risk: float  # the chance, at most, that the audit's bound is too low
    least_chance: float  # the lowest inclusion probability of any of the items
    excluded: list[str]  # `State.excluded` when the draft was made
    classes: list[str]  # the ids of the classes at that time, including those that had been merged away
    erased_right: int = 0  # how many erased items of the audit had confirmed the draft
    erased_found: int = 0  # how many erased items outside the audit had been found to be mistakes


class Try(BaseModel, frozen=True):
    """One attempt at a promise, with the share of the risk that it has used up. See `store/tries.py`."""

    of: str | None  # a digest of the keys of the file that the promise is about, or None for the pool
    name: str  # a digest of all that decides the attempt's outcome
    share: float
    audited: bool = True  # whether it rests on an audit, and not on the test set
    aim: dict[str, float] = {}  # for a try of `route`, the option that gave its target, with the value


class Draw(BaseModel, frozen=True):
    """A random draw, whose items are in the table of draws. `store/draws.py` writes and reads both."""

    number: int = 0  # from 1, as in the table's column `draw`
    kind: DrawKind
    round: int | None = None  # the round that sent its items, or None if there was nothing to send
    # A draw from a lane follows the pool's random order. An audit has its own seed and sampling frame.
    seed: int = 0  # a draw with the seed of an earlier one extends that one
    file: str | None = None  # a digest of the keys of the file that it was drawn from, or None for the pool
    frame: int | None = None  # how many items it was drawn from
    parts: int = 0  # how many parts the pool had, since items in later parts could not be drawn
    draft: Draft | None = None  # for a draft's audit. The labels are in the table of drafts


class ClassHistory(BaseModel):
    """The renamings and merges of classes, kept so that the log and old annotations need no rewriting."""

    former: dict[str, str] = {}  # maps each former name to the id of the class that it means today
    merged: dict[str, str] = {}  # maps the id of each merged class to the id that it was merged into
    first_names: dict[str, str] = {}  # maps a renamed class's id to the name that Label Studio stores


class Listed(BaseModel):
    """How far a Label Studio project has been read."""

    until: datetime  # Every change before this time, by the server's clock, is in the log.
    basis: str  # a digest of everything that affects how an annotation is read


class Mark(BaseModel):
    """A change of the classes. The curve shows it, and older sets say nothing about its new classes."""

    labels: int  # the number of training labels at the time
    at: datetime
    rounds: int = 0  # the number of rounds sent by then
    words: str  # describes the change to users
    added: list[str] = []  # ids of new classes
    offered: bool = False  # whether `review` has sent the older labels that the new classes may affect
    stamped: bool = True  # whether answers from a form with the new classes always record that in `form`
    declared: bool = False  # whether the user named the new classes, rather than a file's answers adding them


class Gain(BaseModel):
    """The gain over random picks as `retrain` estimated it, stored so that `status` needs no model."""

    basis: str  # a digest of the labels and the segment for which the estimate is valid
    estimate: GainEstimate | None = None
    obstacle: str | None = None  # why there is no estimate


class TrainedModel(BaseModel):
    """The current model: what it was trained on, and how it scored."""

    version: int
    round: int
    labels: int
    labels_digest: str
    trained_at: datetime | None = None  # None for a model of version 0.1
    reveals_texts: bool = False  # whether its weights hold rare words of its training texts
    known_classes: list[str] = []  # the ids that its training labels say anything about
    passage_classes: list[str] = []  # the ids of the classes that it predicts from one passage of a text
    questions: dict[str, str] = {}  # `State.questions` at the time of training
    metrics: dict[str, float] = {}
    test_items: int = 0
    changed: float | None = None  # the share of test predictions that the last batch changed
    gain: Gain | None = None
    words: int | None = None  # the number of words in its training texts, for a task whose cost is in words
    baseline: Baseline | None = None  # Its `answer` is a stored value, and not a class's name.
    by_question: dict[str, QuestionScore] = {}  # for a table of questions, each one's test scores by its id
    positives: int | None = None  # the number of positive test labels, if there is a `positive` class
    suggested: str = ""  # `State.suggested` at the time of training
    # The next seven are only for a model that was trained with suggestions.
    sources: list[str] = []  # the sources that it is weighed with. The labels showed any other to be useless
    together_map: dict[str, float] = {}  # like `confidence_map`, for the items that have a suggestion
    alone: dict[str, float] = {}  # its test scores from the text alone
    together: dict[str, float] = {}  # its test scores together with every suggestion for a test item
    beside_sources: dict[str, dict[str, float]] = {}  # by source, `alone` on that source's test items
    with_sources: dict[str, dict[str, float]] = {}  # by source, `together` on that source's test items
    # By source and the id of a table's question: the F1 alone and together, on that source's test cells.
    source_cells: dict[str, dict[str, tuple[float, float]]] = {}
    confidence_map: dict[str, float] = {}  # the fields of its `ConfidenceMap`, if it has one
    excluded: list[str] = []  # `State.excluded` at the time of training
    unpredicted: list[str] = []  # the ids of classes that it never predicts, checked once predictions settle
    learning: float = 0.0  # with a target accuracy: the exponent by which more labels lower its mistakes

    @property
    def folder(self) -> str:
        return f"{MODELS}/{self.version:04d}"

    def without_scores(self) -> "TrainedModel":
        """Return a copy without anything that was measured on test labels."""
        scores = {"metrics", "test_items", "gain", "baseline", "alone", "together"}
        scores |= {"beside_sources", "with_sources", "source_cells", "by_question"}
        return TrainedModel(**self.model_dump(exclude=scores | {"changed", "positives", "unpredicted"}))


class AskedSource(BaseModel):
    """A source whose answers `suggest` got from a language model, with the totals of all its runs.

    The server's address is never stored.
    """

    model: str  # the name that the server knows the language model by
    prompt: str  # a digest of everything that the prompts share
    requests: int = 0  # including the two kinds below
    unusable: int = 0  # the requests that gave no valid answer
    failed: int = 0  # the requests that met a temporary error, and that a later run makes again
    tokens_in: int = 0  # as the server counted them
    tokens_out: int = 0


class State(BaseModel):
    """The content of `project.json`."""

    format: int = FORMAT_VERSION
    uid: str
    task: str
    classes: dict[str, str] = {}  # maps each class's stable id to its name
    class_history: ClassHistory = ClassHistory()
    questions: dict[str, str] = {}  # a table's wordings by id, kept so that a rewording can be noticed
    marks: list[Mark] = []
    own_test: bool = False  # whether the user supplied the test set
    lane_share: float = 0.0  # the share of a small addition's items that joins the test lane
    spares_labels: bool = False  # whether labels from files go to training, since a rare class has so few
    screening: bool = False  # whether screening began before any test item was sent, and so uses the lane too
    segments: list[Segment] = []
    rounds: list[Round] = []
    form: str = ""  # a digest of the form last sent, so that the user's own edits to the form are left alone
    review_links: list[StudioLink] = []  # the Label Studio projects that hold only reviews
    review_form: str = ""  # like `form`, for the projects that hold reviews
    model: TrainedModel | None = None
    routing: str | None = None  # what the last routing of the pool promised
    routing_classes: list[str] = []  # the `known_classes` of the model that made the routing
    routing_excluded: list[str] = []  # who was `excluded` when the routing was made
    excluded: list[str] = []  # the case-folded setting `excluded` that `labeled.parquet` was written with
    judged: dict[str, Judgement] = {}  # what the last `retrain` found about each annotator
    judged_basis: str = ""  # a digest of the votes and model settings for which `judged` is valid
    suggested: str = ""  # a digest of the suggestions, if there are any
    suggested_class: int | None = None  # the id of the last class when they were written, if that is known
    asked: dict[str, AskedSource] = {}  # the sources that `suggest` made, by name
    draws: list[Draw] = []
    tries: list[Try] = []
    progress: list[FinishPoint] = []  # with a target accuracy: how good the data set was at each `retrain`
    parts: dict[str, int] = {}  # how many parts each table has, so that a lost part is noticed
    pulled: dict[str, str] = {}  # for each Label Studio project, a digest of its state at the last pull
    listed: dict[str, Listed] = {}  # for each Label Studio project, how far it has been read
    # For each Label Studio project, the digests of a few sampled annotations, with their tasks' ids.
    witnesses: dict[str, dict[str, int]] = {}
    erasing: dict[str, list[str]] = {}  # by server: keys of removed items that may still have tasks there
    removals: int = 0  # how many times `remove` has changed the project
    erased_model: int | None = None  # the version of a model that `remove` deleted, until another is trained

    @property
    def class_numbers(self) -> list[int]:
        """The ids of all the classes that the project has ever had. A later class has a higher one."""
        return [*map(int, [*self.classes, *self.class_history.merged])]

    @property
    def model_identity(self) -> str | None:
        """A digest that identifies the current model, so that its threshold is applied to no other model."""
        model = self.model
        return digest(self.uid, model.version, model.labels_digest, model.trained_at) if model else None

    @property
    def studio_rounds(self) -> list[Round]:
        return [round_ for round_ in self.rounds if round_.studio]
