"""The fixed names that the stored tables use as values. See docs/format.md."""

from enum import StrEnum


class Lane(StrEnum):
    """What an item may be used for."""

    TRAIN = "train"
    TEST = "test"
    AUDIT = "audit"
    HELD_OUT = "held out"  # neither trained nor tested on


class ItemState(StrEnum):
    """How far an item has come towards having a label."""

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
    # From the items of a draft, each independently, with a higher chance for a doubtful label.
    DRAFT_AUDIT = "draft audit"
    # A test item can be in several draws, or in none if a file labelled it. So that each erased test item is
    # counted once, `remove` records it under this kind.
    TEST_LANE = "test lane"


class Arm(StrEnum):
    """A part of a batch, or a line of the curve."""

    ACTIVE = "active"
    RANDOM = "random"
    GAP = "gap"  # the difference between the active and the random arm
    TEST = "test"
    ROUTE = "route"
    REVIEW = "review"
    SEARCH = "search"
    AUDIT = "audit"
    AGAIN = "again"  # sent again to replace an excluded annotator's answer; the item keeps its first arm


class PickedBy(StrEnum):
    """Why an item was sent. Any other value is a strategy's name."""

    IMPORT = "given"  # never sent, so any label came from a file
    CONTROL = "control"
    COLD_START = "cold-start"
    RANDOM = "random"
    TEST = "test"
    ROUTE = "route"
    AUDIT = "audit"
    DRAFT_AUDIT = "draft audit"  # Unlike those of other audits, these labels go on to train the model.
    SEARCH = "search"
    UNLIKE = "unlike"  # from a group of items that was unlike anything labelled
    WEIGHTED_TEST = "weighted test"  # drawn ahead of its turn in the random order, as a likely positive
    RELEVANCE = "relevance"
    AGAIN = "again"  # only in a batch: the item itself keeps the reason for which it was first sent
    DISPUTED = "disputed"  # This and the following values are reasons for a review.
    UNUSABLE = "unusable"
    DOUBTFUL = "doubtful"
    NEW_CLASS = "new class"
    OPEN_CELLS = "open cells"
    NO_CLASS = "no class"
    OLDER_TEST = "older test label"


# These prefer hard items. Any that they take from the test lane come ahead of their turn in the random order.
OUT_OF_TURN = [PickedBy.ROUTE, PickedBy.DRAFT_AUDIT]


class Source(StrEnum):
    """Where an entry of the log came from. A round is sent to one of the first three."""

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
