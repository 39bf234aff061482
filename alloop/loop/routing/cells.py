"""Shows what a routing of whole texts means for the cells of a table's questions."""

import numpy as np

from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis
from alloop.loop.open_cells import cells_in_words, incomplete
from alloop.loop.routing.basis import Routing
from alloop.notes.delivery import DeliveryNote
from alloop.nouns import worded
from alloop.results import RoutedQuestion
from alloop.tasks.metric import CellScores
from alloop.wording import count

MOSTLY_RIGHT = 0.8  # With this share of the cells right, it is a surprise if most texts go to people.
LENIENT_F1, WORTH_TELLING = 0.5, 0.05  # A `min_f1` is advised if it puts this share of the texts right.


def _scores(routing: Routing) -> CellScores | None:
    """Score the cells of the evidence, if the task has cells and the evidence has answers."""
    if not routing.task.questions or routing.obstacle or routing.labeled.empty:
        return None
    return routing.task.metric.by_cell(routing.labeled["predicted"].tolist(), routing.labeled)


def by_question(routing: Routing, threshold: float) -> list[RoutedQuestion]:
    """Count each question's cells in the evidence, and those that the model has right."""
    if (scores := _scores(routing)) is None:
        return []
    auto_NQ = scores.asked_NQ & (routing.labeled["score"].to_numpy() <= threshold)[:, None]
    kinds = scores.asked_NQ, auto_NQ, auto_NQ & scores.answerable_NQ
    counts = np.stack([each.sum(0) for kind in kinds for each in (kind, kind & scores.right_NQ)], 1)
    names = (routing.task.classes.names[each] for each in routing.task.questions)
    return [RoutedQuestion(name, *own) for name, own in zip(names, counts.tolist(), strict=True)]


def tell_if_texts_are_strict(routing: Routing, decision: Decision) -> None:
    """Tell what can be done if most cells are right, and yet the target leaves most texts to people."""
    if decision.met is None or decision.auto.mean() >= 0.5 or (scores := _scores(routing)) is None:
        return
    is_whole_N = scores.asked_NQ.all(1)
    right_NQ = scores.right_NQ[is_whole_N]
    if not right_NQ.size or right_NQ.mean() < MOSTLY_RIGHT:
        return
    cells, texts = right_NQ.mean(), right_NQ.all(1).mean()
    lenient = (scores.f1_NQ[is_whole_N] >= LENIENT_F1).all(1).mean()
    if cells - texts >= WORTH_TELLING:
        DeliveryNote.TEXTS_ARE_STRICT.tell(
            cells=cells,
            texts=texts,
            noun=worded(routing.evidence.noun),
            least=LENIENT_F1,
            lenient=lenient if lenient - texts >= WORTH_TELLING else 0,
        )


def about_open_cells(routing: Routing, decision: Decision) -> list[str]:
    """Return the sentences with which a routing's statement accounts for a table's unused and open texts."""
    task, sentences = routing.task, []
    if task.questions and not routing.obstacle and routing.evidence.basis != Basis.AUDIT:
        unused = routing.snapshot.holdout.scored.index.difference(routing.evidence.sample.index)
        if len(unused):
            sentences.append(
                f"The evidence leaves out {count(len(unused), routing.evidence.noun)} that `status` counts, "
                "since it takes only an evenly drawn random sample, with at most one text of each group."
            )
    if not routing.obstacle and len(texts := incomplete(task, routing.evidence.sample)):
        sentences.append(
            f"The evidence has {cells_in_words(texts, routing.evidence.noun)}, and such a text counts as "
            "wrong. Have them filled in with `alloop review --test`, and then route again."
        )
    if not routing.file and len(texts := incomplete(task, routing.snapshot.items)):
        condition = ", and the promise is for when they are filled in" * decision.promises
        sentences.append(
            "The model does not complete a text that people have answered in part. So people also have to "
            f"answer the {cells_in_words(texts)}{condition}: `alloop review` asks about them."
        )
    return sentences
