"""Notes on encoding texts, training a model and scoring it."""

from alloop.notes import Kind


class TrainingNote(Kind):
    # Encoders
    TEXTS_CUT = """The encoder cut {n:# text} after {windows:# window} of up to {tokens} tokens. To read
        every text to its end, delete `max_windows` from alloop.toml, and retrain."""
    TEXTS_CUT_TO_TRAIN = """The encoder cut {n:# text} after {windows:# window} of up to {tokens} tokens,
        since an encoder that trains needs memory for all that it reads. To read every text to its end and
        find the passage that decides, use a frozen encoder such as `auto`, with no `train_layers` and no
        `max_windows` in alloop.toml."""
    NO_INT8 = """This encoder does not work in int8, so it runs as with `precision = "float32"`, which is
        slower."""
    CHARACTERS_CUT = """N-grams and passages cover only the first {limit:,} characters of {n:# longer text}.
        To read every text to its end, delete `max_windows` from alloop.toml, and retrain."""
    CACHE_FULL = """The cache is full, so some items will be encoded again. Raise `cache_gb` in alloop.toml,
        now {gigabytes:g}, to save that time."""
    QUESTIONS_CUT = """Cut {n:# question} that took over two fifths of a window. Raise `window` in alloop.toml
        to read more."""

    # What the training labels lack
    ANSWERS_WITHOUT_TOKENS = """Did not train on {n:# answer} made only of characters that the encoder
        ignores. One is the answer to {example!r}."""
    ALL_UNANSWERABLE = 'Every training label is "No answer", so the model has no answer to learn from yet.'
    NONE_UNANSWERABLE = """No label in your files is "No answer", so the model may never say that. If some of
        your questions have none, {fewest} or more labels from `alloop acquire` will teach it."""
    CLASSES_BY_NAME_ONLY = "No training label yet for {names:list}: the model has only the name to go by."
    NO_POSITIVE_LABEL = """No training label is {name!r} yet, so the model cannot look for it. `alloop search`
        can find a first one."""
    LABELS_SAMPLED = """With a `positive` class, the model learns from at most {positives:,} labels of it and
        {negatives:,} others, chosen at random. Without that setting it learns from all."""
    LABELS_BEFORE_CLASS = "{n:# label} came before the class {name!r}, and teach nothing about it."
    ENTITIES_UNSEEN = "No training label has {names:list} yet, so the model cannot find those."
    ENTITIES_OVERLAP = "Entities overlap in {n:# label}. The model learns the longest."
    UNKNOWN_EXCLUSIONS = """`excluded` has {names:list}, but no answer has that name, so none is left
        out.{nearest:? The nearest name is {nearest!r}.}"""

    # Suggestions
    NOTHING_CHECKED = """Nothing has been checked: no person has labelled an item. So a prediction only
        repeats the suggestions for its item, or else comes from a model that no label has taught, and its
        confidence is a guess."""
    SOURCES_UNWEIGHED = """Under {fewest} training labels have a suggestion from {names:list}, so the weight
        of those suggestions is still a guess."""
    SOURCES_USELESS = """The labels show no gain from {names:list}, so those suggestions are not
        used.{all_own:? If you labelled mainly the mistakes, label a batch from `alloop acquire --k 100
        --strategy random`.}"""
    OWN_LABELS_UNLIKE = """{names:list} scores very differently on the items that you chose to label than on
        those that alloop chose. So only alloop's items weigh the sources.{tested:? The test set also has
        {tested:# item} of your choice, so do not rely on the test scores. `alloop route --audit` measures the
        pool.}"""

    # Scores and the curve
    NO_TEST_LABELS = "No test item has a label yet, so the model has no score."
    FEW_TEST_LABELS = "With only {n:# test label}, the scores are rough."
    NO_POSITIVE_TESTS = "None of the {n:# test label} is positive yet, so the model has no score."
    FEW_POSITIVE_TESTS = "With only {n:# positive test label}, the scores are rough."
    CURVE_REMADE = """{name} was damaged, and has been made anew.{lost:? Its earlier segments cannot be
        measured again.}"""
    ARM_STOPS_AT_EXCLUDED = """The random arm stops at the first excluded answer, until its item is answered
        again."""
    ARM_STOPS_AT_OPEN_ITEM = """The random arm stops at id {id!r} of round {round}, which is unanswered.
        Answer or skip such items, and it can use {n:# more label}."""
    ARM_STOPS_AT_OPEN_CELLS = """The random arm stops where texts begin to differ in their open cells, since a
        comparison would be unfair from there on. `alloop review` asks about those cells."""
    UNSCORED_CELLS = "{words}"
    CURVE_DAMAGED = "{name} is damaged. `alloop retrain` makes it again."
    CANDIDATE_FAILED = "Left out the candidate {settings}: {error}"
