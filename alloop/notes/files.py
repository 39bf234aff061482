"""Notes on reading a user's file: what was left out, and what was taken to mean something."""

from alloop.notes import Kind


class FileNote(Kind):
    # Tables and texts
    FIELD_AS_TEXT = "Kept the field {name!r} of {path} as JSON text, since it has so many different keys."
    TITLE_ROWS = "Left out {n:# row} above the header. The first is {path}, row {row}."
    EMPTY_ROWS = "Left out {n:# row} with nothing in any cell. The first is {path}, row {row}."
    REPEATED_HEADERS = "Left out {n:# row} repeating the header. The first is {path}, row {row}."
    QUOTES_AS_TEXT = """Read the quotation marks in {path} as part of the texts, because reading them as
        quoting would join several rows into one, from row {row} on. If those rows belong together, save the
        file as .csv or .xlsx."""
    CELL_OVER_LINES = """{path}, row {row} has a quoted cell that runs over {lines:,} lines, which was read as
        one cell. If each line is meant to be a row, the quotation marks are part of the texts. Put each such
        cell in quotation marks, and double ("") those inside it."""
    NO_HEADER = "{path} has no header, so each line was read as one text."
    EMPTY_LINES = "Left out {n:# empty line} of {path}."
    HIDDEN_FILES = "Left out {n:# entry/entries} of {folder} (hidden): {names:list 3}."
    FILES_ABOUT_FOLDER = "Left out {n:# entry/entries} of {folder} (about the folder): {names:list 3}."
    OTHER_FILES = "Left out {n:# entry/entries} of {folder} (not a text file): {names:list 3}."
    ERROR_CELLS = "Read {n:# cell} with an error such as #N/A as empty. The first is {path}, cell {cell}."
    UNCOMPUTED_CELLS = "Read {n:# cell} with no saved result as empty. The first is {path}, cell {cell}."
    SHEET_CHOSEN = "Read the sheet {sheet!r} of {path}, and not {others:list}."

    # Tokens, tags and offsets
    STRAY_LINES = """Left out {n:# line} of {path} with neither a tag nor a sentence around it. The first is
        line {line}."""
    LANGUAGE_PREFIX = "Left out the {prefix!r} before every token of {path}."
    POSITION_SUFFIX = "Left out the number after every character of {path}, which is its place in a word."
    PLAIN_TAGS = "The tags of {path} have no B- or I-, so neighbouring tokens of a class became one entity."
    NESTED_ENTITIES = """Also read {n:# entity/entities} within others in {path}. All entities are scored, and
        the model learns the longest. To read only the outer ones, use `--label-column {column}`."""
    OFFSETS_RECOUNTED = """Moved {n:# entity/entities} whose offsets cut through words. They fit the words if
        an emoji counts as two characters, as it does in a browser. The first is in {first}."""
    SPANS_MOVED = """Moved {n:# span} to the quoted words, which were not at the offsets ({path}, {unit}
        {rows:list})."""
    SPANS_UNQUOTED = """Read {n:# span} by the offsets alone, since the quoted words are not in the context
        ({path}, {unit} {rows:list})."""
    SPANS_LOST = """Left out {n:# span} whose quoted words are in the context several times, and never near
        the offsets ({path}, {unit} {rows:list})."""

    # Answers to questions
    ANSWERS_REPAIRED = """Repaired {n:# answer} whose start did not match its text. That text is near the
        start, or is in the context only once ({path}, {unit} {rows:list}{ids:?; id {ids:list 3}})."""
    ANSWERS_UNMARKED = """Left out {n:# answer} of yes or no, for which no words are marked ({path}, {unit}
        {rows:list}{ids:?; id {ids:list 3}}). A question left with no answer is unlabeled until you add
        one."""
    ANSWERS_ABSENT = """Left out {n:# answer} whose text is not in the context ({path}, {unit}
        {rows:list}{ids:?; id {ids:list 3}}). A question left with no answer is unlabeled until you add
        one."""
    ANSWERS_AMBIGUOUS = """Left out {n:# answer} whose start does not match the text, which is in the context
        several times ({path}, {unit} {rows:list}{ids:?; id {ids:list 3}}). A question left with no answer is
        unlabeled until you add one."""
    ANSWERS_CONTRADICTED = """Left out {n:# answer} to a question that `is_impossible` marks as having none
        ({path}, {unit} {rows:list}{ids:?; id {ids:list 3}}). A question left with no answer is unlabeled
        until you add one."""
    OPEN_CELLS = """Took no answer from {n:# blank cell}, in {texts:# text} whose other cells have answers.
        The first is in {first}. If a blank means that the text has no answer, type `No answer` there and
        `alloop add` the file again. Otherwise `alloop review` asks annotators for the cells that are open."""
    CELLS_ABSENT = """Took no answer from {n:# cell} of the column {column!r}. The first is in {first}:
        {error} Then `alloop add` the file again."""
    CELLS_CONVERTED = """Matched {n:# answer} to the text by the value of a number, a time or a date, which a
        spreadsheet may have rewritten. One is {example}."""
    NONE_AS_WORDS = """Took {typed!r} as words of the text in {n:# row}, since those texts have these words.
        To say that a text has no answer, type `No answer`."""
    WORDS_OVER_OFFSETS = """In {n:# cell} of {path}, the words in the question's column differ from those at
        the offsets in `spans`. The words were read."""
    UNREACHED_TEXTS = """Took {n:# row} of {path} as not answered yet, since they have only empty lists or
        fillers such as N/A. Where a text has no answer, type `No answer` and `alloop add` the file."""
    COLUMNS_LOST = """{path} was sent with a column for {names:list}, and came back without, so those cells
        are open. If a header was changed, put it back and pull the file again."""
    QUESTIONS_WITHOUT_COLUMN = """{path} has no column for {names:list}, and so gives no answer to those
        questions. A column's header is the question's name."""
    NO_ANSWERS = """No question in {path} has an answer, so all are taken as unlabeled. If they are
        unanswerable, say so in a column `is_impossible`."""

    # Exports of annotation programs
    NOT_ANNOTATIONS = "Left out {n:# {what}} in {path}, because only annotations are labels."
    ANSWER_COLUMN_UNKNOWN = """No labels were read from {path}, which looks like a Label Studio export. Name
        the column with the answers: `--label-column` at init, or `label_column` in alloop.toml."""
    FIELD_RENAMED = "Read the field {old!r} of {path} as {new!r}."
    OTHER_STORED_FILES = "Left out {n:# file} of the Label Studio storage {folder}: {names:list 3}."
    ARGILLA_UNSUBMITTED = "Left out {n:# response} in {path} that Argilla marks as draft or discarded."
    ARGILLA_UNFINISHED = """Took no label from {n:# record} of {path} that Argilla marks as not finished,
        since the responses may be drafts. An export from `records.to_list(flatten=True)` says which were
        submitted."""
    PRODIGY_UNDECIDED = """Took no label from {n:# row} of {path}, where the question was neither accepted nor
        rejected in Prodigy."""
    PRODIGY_REJECTED = """Took no label from {n:# row} of {path}, where the question was rejected in
        Prodigy.{yes_or_no:? To read `accept` and `reject` as the classes, use `--label-column answer`.}"""
    PRODIGY_IGNORED = "Took no label from {n:# row} of {path}, where the question was ignored in Prodigy."
    PRODIGY_UNANSWERED = """Took no label from {n:# row} of {path}, where the question was not answered in
        Prodigy."""
    PRODIGY_OUTVOTED = """Took no label from {n:# row} of {path}, where one person accepted the label in
        Prodigy but it was rejected by as many others."""
    ANNOTATIONS_UNUSABLE = "Left out {n:# annotation} ({path}, {unit} {rows:list}): {reason}"
    ANNOTATORS_DISAGREE = """Annotators disagree on {n:# item} of {path}. The majority counts, with
        {ties:# tie} held back from training and testing."""
    QUESTIONS_UNASKED = """Left {n:# cell} of {names:list} open, since nothing in {path} shows that the
        annotators were asked that. `alloop review` asks about those cells."""
    OTHER_CONTROLS = "Left out the answers to {controls:list} in {path}."
    LABEL_FIELD_KEPT = """The labels of {path} were read from its annotations. Its field {column!r} is kept as
        an ordinary column."""
    DOCCANO_MEMBERS = """doccano names a file after its member, so these answers are the votes of
        {names:list}. If a file's answers should correct the project's, name it `{shared}`, with the same
        ending."""
    DOCCANO_EMPTY_ANSWERS = """Took {n:# text} that nobody marked in doccano as the answer (none), since a
        member marked the texts before and after. If they were skipped, export only the approved documents,
        and make a new project from those."""
    DOCCANO_UNOPENED = """Took {n:# text} with nothing marked as unlabeled, since doccano also writes `[]` for
        a text that nobody opened. Where there is nothing to mark, write "(none)" in place of `[]` and
        `alloop add` the file."""
    DOCCANO_EMPTIED = """Kept the earlier answers for {n:# text} with nothing marked in doccano (id
        {ids:list 3}). If the marks were deleted on purpose, write "(none)" in place of `[]` and `alloop add`
        the file."""

    # The output of a language model's batch
    BATCH_WITHOUT_REPLY = "Passed over {n:# request} of {path} without a reply to use: {causes}."

    # Lists of papers, and the decisions of ASReview and Rayyan
    NO_ABSTRACT = "{n:# record} of {path} had no abstract, so the title is all of the text."
    TEXT_OF_PAPER = "Read the text of {path} from {columns:list}."
    PAPERS_MERGED = """Merged {n:# record} with another of the same paper: {by_doi:,} by DOI and {by_title:,}
        by title.{known:? For {known:,} of them the project already had the paper, and keeps its own
        record.}{new:? Each new paper keeps its fullest record.}{listed:? {listed} lists them.}"""
    DECISIONS_LACK_CLASSES = """{program}'s decisions in {path} were not read, because the project has no
        classes {names:list}. Name them with `alloop classes rename` or `alloop classes add`, and `alloop add`
        the file."""
    DECISIONS_FOR_OTHER_TASK = """{program}'s decisions in {path} were not read. They are read only in a
        project that gives each text one class."""
    ASREVIEW_PASSED_OVER = """The labels of {path} were read from {column!r}. To read ASReview's decisions
        instead, make the project with `--label-column {other}`."""
    MAY_HOLD_LABELS = "If {column!r} in {path} holds the labels, name it with `--label-column` at init."
    ASREVIEW_READ = "Read {column!r} in {path} as ASReview's decisions: 1 is {one!r}, and 0 is {zero!r}."
    RAYYAN_PASSED_OVER = """Did not read Rayyan's decisions in {n:# row} of {path}, since a row's own label
        comes first."""
    RAYYAN_READ = "Read the decisions of {readers:list} in {path} as their votes. `Maybe` counts as a skip."
    RAYYAN_DUPLICATES = """Left out {n:# exclusion} in {path} whose reason is that the record is a duplicate,
        which says nothing about the paper."""
    RAYYAN_UNREADABLE = """Could not read all of Rayyan's decisions in {n:# row}. The first is {first}. Write
        each as `"Name"=>"Included"`, and `alloop add` the file."""

    # Columns of labels
    MINUS_ONE_UNLABELED = "Took {n:# row} of {path} with the label -1 as unlabeled, since it is no class."
    NUMBERS_NAMED = """Read the numbers in {path} as the classes that they stand for in the project's Parquet
        file. For example, {number} is {name!r}."""
    MINUS_ONE_AS_CLASS = """Took -1 as a class, in {n:# row} of {path}. If it means that there is no label,
        make the project again with the real classes in `--labels`."""
    JOINED_LABELS = """Took {n:# row} with several labels as unlabeled, since an item has one class. The first
        is {first}. They are {names:list 3}. If such a name is one class, add it with `alloop classes add`,
        and then `alloop add` the file. {or_else}"""
    MAY_BE_JOINED = """Took each of {names:list 3} in {path} as one class, though it may be several labels
        joined. An item has only one class. To make such a class part of another, use
        `alloop classes merge`."""
    SEVERAL_LABELS = """Took {n:# row} with several labels as unlabeled, since an item has one class. The
        first is {first}. Keep one in each, and `alloop add` the file. {or_else}"""
    NEW_CLASSES = "{path} brought new classes: {names:list}."
    UNREACHED_ROWS = """Took the last {n:# row} of {path} as unlabeled, since none has anything marked. Where
        that is the answer, write (none) and `alloop add` the file."""
    EMPTY_LISTS = """Took the {n:# empty list} of {path} as the answer (none). If those rows are not labelled
        yet, make a new project, and either write null there or use `--label-column ""`."""
    COLUMNS_NOT_CLASSES = """Did not read {columns:list} as classes. To have them read, first add them with
        `alloop classes add`."""
    COLUMNS_AS_CLASSES = """Read the columns {columns:list} of {path} as classes. To choose which columns are
        classes, use `--labels`."""
    CLASSES_WITHOUT_COLUMN = "{path} has no column for {names:list}, and so says nothing about those classes."
    TICKS_UNREAD = """Took {n:# row} with nothing in {column!r} as unlabeled. The first is {first}. To read
        the columns {others:list} instead, delete {column!r} and `alloop add` the file."""
    ENTITIES_OVERLAP = """Entities overlap in {n:# row}. The first is {first}. All are kept and scored, and
        the model learns the longest."""
    SKIPPED_ROWS = "Took {n:# row} of {path} with (skip) as unlabeled."
    BLANK_ROWS = "Left out {n:# row} with no text. The first is {first}."
    LABELED_BY_MODEL = """Took {n:# row} of {path} as unlabeled, since a model labelled them. Where you have
        checked or corrected one, set its `labeled_by` to person. To learn from the others, add the file with
        `--suggestions NAME`."""
    PREDICTIONS_UNREAD = """The predictions in {path} were not taken as labels. People's labels go in a column
        {column!r}. To learn from the predictions, add the file with `--suggestions NAME`."""
    PREDICTED_CELLS_UNREAD = """{path} came from `predict` or `route`, so nothing in the questions' columns
        was taken as an answer, even if it was edited. To add the rows that people have checked, save just
        those, with only `id`, `text` and the questions' columns. To learn from the predictions, add the file
        with `--suggestions NAME`."""
    SHEET_LACKS_COLUMNS = """Left {names:list} out of {path}, since a cell is longer than Excel allows. Any
        other format keeps every column."""
    LABELS_IN_USUAL_COLUMN = """No labels were read from {path}: they should be in {chosen!r}, not {found!r}.
        Rename that column and `alloop add` the file."""
    MAY_HOLD_LISTS = "If {column!r} holds a list for each text, make a project with `--task {task}`."
    LABELS_IN_OTHER_COLUMN = """No labels were read from {path}. If they are in {column!r}, name it:
        `--label-column` at init, or `label_column` in alloop.toml."""
