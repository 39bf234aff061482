"""Notes on picking a batch, sending it, and pulling its answers."""

from alloop.notes import Kind


class BatchNote(Kind):
    # Picking and sending
    CUT_OFF = "Round {round} was cut off while being sent, so this is that batch and not a new one."
    TEST_FILE_TOO_LATE = "`test_file` has no effect after `alloop init`: this project draws its own test set."
    NO_MODEL_YET = "No model has seen the labels. Run `alloop retrain` before `acquire` for better picks."
    MODEL_IS_STALE = """The model is older than {inputs}. Run `alloop retrain` before `acquire` for better
        picks."""
    ROUND_OPEN = "Round {round} is still open: {n:# item} had no answer at the last pull."
    TEST_SIZE_TOO_LARGE = "`test_size` is {size:,}, but the test lane has only {n:# item}."
    POOL_RAN_OUT = "The pool has run out: it had only {n:# item} left to send."
    SMALLER_BATCH = """The batch has {n:# item} and not {k:,}, since no more are needed before the
        next `alloop retrain`."""
    PICKED_FROM_SAMPLE = "Picked from a random {n:,} of {free:,} items, as the setting `sample` asks."
    LARGE_COLD_START = """There is no model yet to pick these {n:,} items. Later labels teach more if you send
        a first batch of a few hundred, and then run `alloop retrain`."""
    SCREENING_HAS_NO_TESTS = """Screening reads the whole pool and learns from all of it, so it has no test
        set or curve."""
    OLDER_TEST_LABELS = """The new class may affect the {n:# test label} given before it. Letting a model
        choose which of those to review would bias its score, so `alloop review --test` sends them all."""
    OPEN_TEST_CELLS = """Apart from these, there are {cells}. Scores and promises need all of those filled in,
        so `alloop review --test` sends them together."""
    QUESTIONS_TO_PASS_ON = """The file's headings are only the questions' names, so pass their wording on to
        the annotators:{questions}"""
    LATER_ANSWERS_KEPT = """Kept the answers that came after the review was sent, in {n:# text} (such as id
        {example!r}). The reviewer had left those cells as they were sent."""
    OPEN_CELLS_LEFT = "A further `alloop review` asks about the other {cells}."
    HOTKEYS_DROPPED = """The keys {keys:list} no longer tick a class, since letters are now for the form's
        search box. Tell your annotators to press / and type a class's name."""

    # Pulling
    UNANSWERED_ROWS = "{path} has {n:# row} with no {column} yet. To skip an item, type (skip)."
    UNFINISHED_ROWS = """Left out {n:# row} in which some cells are still blank. The first is {first}. A blank
        could be an oversight, so type `No answer` where the text has none, and then pull the file again."""
    ON_OTHER_SERVER = """Round {round} is out on {there}, but alloop is set to use {used}. Set or unset
        LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY to pull it."""
    PROJECT_GONE = """Project {project} is gone from Label Studio. The labels already pulled are safe, and
        {n:# unanswered item} went back to the pool."""
    FOREIGN_TASKS = "Left alone {n:# task} that alloop did not send."
    UNUSABLE_ANNOTATIONS = "{n:# annotation} cannot be trained on. The first is for id {id!r}: {reason}"
    COPIED_ANNOTATIONS = """Left out {n:# annotation} that Label Studio copied from predictions or from other
        annotations, and returned {returned:# item} to the pool. A copy counts once a person opens and updates
        it."""
    MANY_TASKS_DELETED = "{n:# task} deleted unanswered went back to the pool."
    FEW_TASKS_DELETED = "{n:# task} deleted unanswered will count as skipped."
    TIES = """Labels now tie on {n:# item}. Such an item is held back until one label has a majority.
        `alloop review` sends them to a reviewer."""
    PULL_FAILED = "No task is out, so training went on without a look for late edits in Label Studio. {error}"

    # Annotations that were deleted in Label Studio
    LABELS_DROPPED = """Dropped {n:# label} (id {ids:list 3}) whose annotation was deleted or made unusable in
        Label Studio. If that was a mistake, run `alloop pull --keep-deleted` within a day."""
    NOTHING_TO_DECIDE = "No deleted annotation was waiting for a decision."
    DELETIONS_ACCEPTED = "Accepted the deletion of {n:# annotation}."
    DELETED_LABELS_KEPT = "Kept the labels of {n:# deleted annotation} for good."
    LABELS_HELD = """Kept {n:# label} whose annotations were deleted or made unusable in Label Studio, since
        so many at once may be an accident. To drop the labels, run `alloop pull --accept-deletions`. To keep
        them, and take the emptied tasks out of the annotators' queue, run `alloop pull --keep-deleted`."""
    LABELS_DROPPED_EARLIER = """An earlier pull dropped {n:# label} whose annotations were deleted or made
        unusable in Label Studio. To bring them back, run `alloop pull --keep-deleted`. If they were meant to
        go, run `alloop pull --accept-deletions`."""

    # Withdrawing and watching
    TASKS_BEGUN = """Left {n:# task} that someone has begun in Label Studio. An answer there still counts,
        once it is pulled."""
    LATE_ANSWERS_COUNT = "If someone still answers a withdrawn item, that answer counts once it is pulled."
    TASKS_STAY = "The tasks stay in Label Studio until the next `alloop pull`."
    NO_REVIEWS_SENT = "`watch` sends only new texts. {step}"
    OUT_ELSEWHERE = """Round {round} is out elsewhere, in a file or on another server. It counts towards the
        budget, and is not waited for."""
