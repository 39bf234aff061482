"""Notes on what new items, labels and suggestions change in a project."""

from alloop.notes import Kind


class IntakeNote(Kind):
    # The test set and the random order
    TEST_SET_FROM_SPLIT = """The test set is the {n:# item} whose `split` is test, as if given with `--test`.
        To have alloop draw one instead, make the project with `--test-size`."""
    TEST_FILE_UNLABELED = "{path} has no labels, so its items will be sent to annotators."
    HELD_OUT_BY_SPLIT = """Held out of training and testing: {n:# item} that a file's column `split` marks as
        test or validation data."""
    HELD_OUT_BY_GROUP = "Held out of training and testing: {n:# item} in the same group as a test item."
    TEST_LANE_SHORT = """Only {n:# item} could be set aside for testing, not {wanted:,}. Either the groups are
        too large, or copies of one text join several groups into one."""
    RANDOM_ARM_SHORTER = """The new items take places in the random order and have no labels yet, so the
        curve's random arm is shorter until the next batches label them."""
    NEW_SEGMENT = "The pool has grown by over a fifth, so the curve starts a new segment."

    # The pool's language
    NO_MULTILINGUAL_ENCODER = """Many of the texts are not in English: their language codes are {codes:list}.
        This task has no multilingual encoder to change to, so check that `encoder` in alloop.toml can read
        them."""
    MULTILINGUAL_ENCODER = """Many of the texts are not in English: their language codes are {codes:list}. So
        `encoder` in alloop.toml is set to the multilingual {name!r}.{trained:? Run `alloop retrain` to use
        it.}"""

    # Answers
    CORRECTED = "Corrected {n:# label}. The log keeps the earlier ones."
    CELLS_REPLACED = """That replaced people's answers in {n:# cell} (id {ids:list 3}){filled:?, and filled in
        {filled:# open cell}}."""
    CELLS_FILLED = "That filled in {n:# open cell}, and replaced nobody's answer."
    DISPUTED = """There are different labels for {n:# text}. All are kept, and the majority counts. An item
        whose labels tie is held back from training and testing."""
    EXCLUDED_ANSWERS = "Left out {n:# answer} that came from annotators who are `excluded`."
    OLDER_COPY = """Kept the corrections and later answers for {n:# item} (id {ids:list 3}). The file has the
        answers that those replaced, so it looks like an older copy. To go back to the file's answers,
        `alloop add` a file of just those rows' `id` and {column}."""
    OLDER_CELLS = """Kept the later answers in some cells of {n:# text} (id {ids:list 3}), and took only the
        file's other changes there. Those cells have the answers that were replaced, so the file looks like an
        older copy. To go back to them, `alloop add` a file of just those rows' `id` and those columns."""
    OVERRULED = """A correction or a review overrules the new answers for {n:# item} (id {ids:list 3}), so
        they change no label. To change such a label, `alloop add` a file of just `id` and {column}."""
    SET_ASIDE = """Set aside the answers for {n:# item} of an audit (id {ids:list 3}), since those items were
        also sent with a suggestion, which the answers may have followed. The log keeps them, but only the
        answers to the audit's own batch count."""
    BATCH_PULLED = """{path} is a batch of this project, so it was pulled{skipped:?, with {skipped:# item}
        skipped}."""

    # Suggestions
    ONLY_MODEL_ROWS = "Took only the model's rows of {path}, and none that a person labelled."
    SEVERAL_SUGGESTIONS = """{path} has several answers for {n:# item}. Kept the one with the highest
        confidence, or else the last."""
    UNREADABLE_SUGGESTIONS = """Passed over {n:# answer} of {path} that cannot be read as a label, such as
        {examples:list}."""
    NO_CLASS_SUGGESTED = "Kept no suggestion from {n:# answer} of {path} saying that no class fits."
    SOURCE_ECHOES = """The source repeats {n:# label} of the project, as if it had been trained or corrected
        with them. So those answers are not kept, and it is judged only on other labels."""

    # Simulations
    NOT_TRAINING_ROWS = "Left out {n:# row} of {path} whose `split` is not train."
    UNLABELED_ROWS = "Left out {n:# row} of {path} with no label."
    TEST_FILE_UNUSED = "{path} is not used. With a target accuracy, the finished pool itself is checked."
    RUNS_RESUMED = "Took up {n:# earlier run}. Delete {folder} to start afresh."
