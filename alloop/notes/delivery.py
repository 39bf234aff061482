"""Notes on predictions, routings and exports."""

from alloop.notes import Kind


class DeliveryNote(Kind):
    # Predictions
    BLANK_ROWS = "Kept {n:# row} with no text, whose prediction means nothing."
    MODEL_IS_STALE = "The model is older than {inputs}. `alloop retrain` brings it up to date."
    LATE_QUESTIONS = """The model is older than the question {names:list}, so it leaves that column blank.
        After `alloop retrain`, it answers every question."""
    PREDICTED_ALONE = """The model predicted {n:,} of {total:# item} alone, with no suggestion to go
        by.{scores:? {scores}}{of_file:? To use the sources, `alloop add` the file.} For more suggestions, run
        `alloop suggest --model NAME` or `alloop add FILE --suggestions NAME`."""
    TOO_FEW_TO_CALIBRATE = """With under {fewest} test labels, it is not measured how accurate the
        probabilities are."""
    NO_LIKELY_CLASS = "No test item is likely enough to have a class, so the probabilities are not measured."
    TOP_CALIBRATION = """On {n:# test label}, the likeliest class's probability is off by {points:.1f} points
        on average (the expected calibration error). Part of that is sampling error."""
    CLASS_CALIBRATION = """On {n:# test label}, the probabilities of {least:.0%} or more are off by
        {points:.1f} points on average (the expected calibration error). Part of that is sampling error."""

    # Routing
    SENT_AFTER_FAILURE = """The target was not met, so every item was sent to people. To keep those items for
        a later try, take them back with `alloop withdraw {round}`."""
    LATER_TRY = """This came after {n:# other try/other tries} at a promise about {what}. All tries share one
        risk of {risk}, so that trying again cannot weaken the promise, and this one got a risk of {part}%.
        Each new model, target, score or sample gets less, and so can promise less. Repeating a call is free.
        Settle on the model and the target before the next try: the deferral table of `retrain` helps with
        that, and uses no risk.{can_audit:? A part of the risk is kept for an `--audit`.}"""
    AUDIT_PAYS = """The test items are too few to let the model label all that it could. A random audit of
        about {size:# item} may save people about {saved:# label} more than it costs: add `--audit`, with
        `--to FILE` or `--send`, before people get their share."""
    NEVER_DRAWABLE = """The promise cannot cover the {n:# item} that had no chance to be drawn, such as later
        additions.{can_acquire:? `alloop acquire` sends their test items.} A new `--audit` draws from them
        too."""
    ALWAYS_TO_PEOPLE = "{n:# {what}} went to people, whatever the model predicts."
    KNOWN_MISTAKES = """{n:# audit item} went to people, because no person's label confirms the model's
        prediction. `alloop export` has the audit's labels."""
    UNEVEN_SOURCES = """This routing does not use {names:list}, whose answers cover a different share of the
        {noun}s than of {what}. A promise from those would not hold. Add the missing suggestions, or draw a
        new audit."""
    AUDIT_ANSWERS_UNUSED = """This routing does not use the suggestions that `alloop suggest` got for
        {n:# audit item}. They were asked for only as checks, so they would make the audit look better than
        the rest of the file."""
    ROUTING_KEPT = "The earlier routing stays in place for `export --finished`."
    ROUTING_REPLACED = "This replaces the earlier routing for `export --finished`."
    NOTHING_TO_SEND = "Nothing was sent, because every item of the human share has been sent before."
    UNANSWERED_AS_WRONG = """Counted {n:# unanswered, skipped or tied {noun}} as wrong, since those may be the
        hard ones.{excluded:? `alloop acquire` sends those of excluded annotators.}{out:? Pull the answers to
        those that are out.}{unsent:? `{sender}` sends those that were withdrawn or added later.}{tied:?
        `alloop review` settles ties.}"""
    NOT_BLIND_AS_WRONG = """Counted {n:# audit item} as wrong, since a label that was given beside a
        suggestion is no evidence. `--audit` sends those items again, without one."""
    ASKED_AGAIN_BLIND = """The audit asks again about {n:# item} that had been sent with a suggestion, since
        only a blind answer is evidence. The log keeps any earlier answers, and they count again if the items
        are withdrawn."""
    REMOVED_AS_WRONG = "Counted {n:# removed {noun}} as wrong."
    OLDER_AS_WRONG = """Counted {n:# {noun}} from before a new class as wrong. `alloop review --test` asks
        about test items again."""
    TEXTS_ARE_STRICT = """The model has {cells:.0%} of the {noun}s' cells right, but only {texts:.0%} of those
        texts have every cell right, and the promise is about whole texts.{lenient:? If an answer with a word
        too many or too few is good enough, set `min_f1 = {least}` under `[route]` in alloop.toml, and
        {lenient:.0%} of them are right.} More training texts help too. Without a promise, each question's own
        confidence in `predict` shows which cells to check."""
    AUDIT_OPEN = "The audit of round {round} is still open. Pull its answers, and route again."
    NO_CLASS_AS_WRONG = "Counted {n:# {noun}} that no class fits as wrong."
    RARE_CLASSES = """The accuracy counts all classes together, so the model can miss every item of a rare
        class and still reach it."""
    RARE_CLASS = """Of {n:# {noun}} of {name!r}, {auto:,} would be automatic, and the model misses {lost:,} of
        those. It gives that class to {given:# automatic item}."""
    RARE_CLASSES_UNTESTED = """No {noun} has {names:list 50}, so nothing is known of how the model does on
        those classes."""

    # Exports
    EXPORTED_ALONE = """The project's model is weighed with {names:list}, but the export has no sources, so it
        scores as the model alone.{scores:? {scores}}"""
    ONLY_EXCLUDED = "Left out the {n:# item} that only excluded annotators have answered."
    NO_CLASS = "Left out the {n:# item} that no class fits. `alloop report --text` shows them."
    ROUTING_STATEMENT = "{statement}"
    CLASSES_AFTER_ROUTING = """The model that routed the pool did not know {names:list}, so neither its labels
        nor the promise say anything about that. Once it has labels, run `alloop retrain` and route again."""
    QUESTIONS_AFTER_ROUTING = """The pool was routed before the question {names:list} was added. So the
        model's rows leave that blank, and the promise says nothing about it. Run `alloop retrain` and
        `alloop review --test`, and route again."""
    OPEN_CELLS = """People's rows have {cells}, which are blank. A blank does not mean "No answer".{promise:?
        A routing's promise does not cover them.} `alloop review` asks about them."""
    YET_TO_LABEL = "Left out {n:# row} with no label from people or from the model."
    LOSSES = """Other programs will not see all that this export says.{older:? They cannot tell that
        {older:# answer} came before a class, and so may lack it.}{by_model:? They cannot tell which labels
        are the model's.}{overlapped:? They miss the {overlapped:# entity/entities} that a longer one
        overlaps.}{cut:? They cannot tell that {cut:# entity/entities} began or ended within a word.}{spaced:?
        They see `_` for the spaces in classes' names.}"""
