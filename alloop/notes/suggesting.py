"""Notes on asking a language model."""

from alloop.notes import Kind


class SuggestNote(Kind):
    NEW_PROMPT = """The prompt differs from that of the source {old!r}, so this starts a new source, {name!r},
        for which every item is asked about anew. The prompt includes the classes' names, `instructions`,
        `descriptions`, `template` and `examples`. To go on with the old source, undo the change."""
    NEW_QUESTIONS = """The prompt differs from that of the source {old!r}, so this starts a new source,
        {name!r}, for which every text is asked about anew. The prompt includes each question's wording,
        `instructions`, `template` and `examples`. The old source keeps its answers, and says nothing about a
        question that was added since."""
    NAME_TAKEN = "Another source has the name {model!r}, so these answers are the source {name!r}."
    FROM_SAMPLE = """Chose among a random {n:,} of the {missing:,} items that have no answer. `sample` under
        [acquire] sets that number."""
    SET_ASIDE = """Left aside {n:# item} whose prompt or reply did not fit the model's context. Each run of
        `alloop suggest` tries a few of them first, and asks about the rest too once one fits."""
    AUDIT_OF_FILE = """The requests include {n:# item} of a file's audit. A routing of that file does not use
        those answers, since its other items were not asked about in the same way. To route a file with this
        source, `alloop add` it and run `alloop suggest` before you draw its audit, or else add it and route
        the pool."""
    UNREADABLE = """Stored nothing for {n:# reply/replies} that cannot be read as a label, such as
        {examples:list}."""
    CELLS_UNREAD = """Left {n:# cell} open, in {texts:# text} whose other cells were stored. Those replies
        leave a question out, answer it in two ways, or give words that are not in the text. That happens most
        for {names:list 3}."""
    FILE_CELLS_UNREAD = """Left {n:# cell} of {path} open, since the words are not in the row's text, such as
        {examples:list}."""
    NO_REPLY = "Got no answer for {n:# item}, because {reason}.{passing:? The next run asks again.}"
    NOT_STORED_YET = """Another command is changing the project, so the answers are kept aside. The next
        command that changes the project, such as `alloop retrain`, takes them in."""
    JOINED_ASKED_SOURCE = """The source {name!r} has answers that `alloop suggest` got, and this file's are
        now among them. To keep a file's answers apart, give them another name."""
