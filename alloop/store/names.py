"""The words that the stored tables use. See docs/format.md."""

from enum import StrEnum


class Lane(StrEnum):
    TRAIN = "train"
    TEST = "test"
    AUDIT = "audit"
    HELD_OUT = "held out"  # neither trained nor tested on


class ItemState(StrEnum):
    UNLABELED = "unlabeled"
    OUT = "out"  # sent, and not answered yet
    LABELED = "labeled"
    SKIPPED = "skipped"
    NO_CLASS = "no class"  # answered, and none of the classes fits
    TIED = "tied"  # its labels disagree with no majority, so it is held back


UNANSWERED = [ItemState.UNLABELED, ItemState.OUT]
SETTLED = [state for state in ItemState if state not in UNANSWERED]


class DrawKind(StrEnum):
    """What a random draw is for, and what it is drawn from."""

    TEST = "test"  # the next items of the test lane in the random order
    CONTROL = "control"  # the next items of the training lane in that order
    WEIGHTED_TEST = "weighted test"  # from the test lane, with a higher chance for likely positives
    AUDIT = "audit"  # from the pool's unlabeled items or from a file, with equal chances
    # The test set can count an item in several draws, or in none if a file labelled it. So `remove` records
    # the test items that it erases under this kind, once each.
    TEST_LANE = "test lane"


class Arm(StrEnum):
    """A part of a batch, or a line of the curve."""

    ACTIVE = "active"
    RANDOM = "random"
    GAP = "gap"  # between those two
    TEST = "test"
    ROUTE = "route"
    REVIEW = "review"
    SEARCH = "search"
    AUDIT = "audit"
    AGAIN = "again"  # in place of an excluded annotator's answer. The item stays in its first arm


class PickedBy(StrEnum):
    """Why an item was sent. Any other value is a strategy's name."""

    IMPORT = "given"  # it never was: any label came in a file
    CONTROL = "control"
    COLD_START = "cold-start"
    RANDOM = "random"
    TEST = "test"
    ROUTE = "route"
    AUDIT = "audit"
    SEARCH = "search"
    WEIGHTED_TEST = "weighted test"  # drawn ahead of its turn in the random order, for being likely positive
    RELEVANCE = "relevance"
    AGAIN = "again"  # only in a batch: the item itself keeps the reason for which it was first sent
    DISPUTED = "disputed"  # this and the rest are for a review
    UNUSABLE = "unusable"
    DOUBTFUL = "doubtful"
    NEW_CLASS = "new class"
    NO_CLASS = "no class"
    OLDER_TEST = "older test label"


class Source(StrEnum):
    """Where an entry of the log came from. A round goes to one of the first three."""

    FILE = "file"
    LABEL_STUDIO = "label-studio"
    SIMULATED = "simulated"
    IMPORT = "import"
    CORRECTION = "correction"
    ALLOOP = "alloop"


class Route(StrEnum):
    AUTO = "auto"
    HUMAN = "human"


class LabeledBy(StrEnum):
    PERSON = "person"
    MODEL = "model"
