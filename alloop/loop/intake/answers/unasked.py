"""Works out which of a table's questions were not on the form that gave an export's annotations.

An export does not include its form. A question without a span means "No answer" only if it was asked, so in
doubt its cells stay open.
"""

from collections import defaultdict
from collections.abc import Callable

from alloop.files.exports.studio_annotations import Annotation
from alloop.files.exports.studio_export import StudioExport
from alloop.notes.files import FileNote
from alloop.tasks.base import Task


def unasked_questions(
    export: StudioExport, control: str | None, task: Task
) -> Callable[[Annotation], set[str]]:
    """Return a function that gives the ids of the questions that an annotation says nothing about."""
    questions = set(task.questions)
    marked: dict[int | None, set[str]] = defaultdict(set)  # by the stamp of the form, if it had one
    for annotation in export.answered() if questions else ():
        labels = (name for part in annotation.parts if part.control == control for name in part.span_labels)
        marked[annotation.form].update(filter(None, map(task.classes.find, labels)))

    def unasked(annotation: Annotation) -> set[str]:
        if not (stamp := annotation.form):
            # A script that answers alloop's own tasks is taken to answer every question, as in `pull`.
            is_script = annotation.own_task and stamp is None
            return set() if is_script else questions.difference(*marked.values())
        # alloop's form has every question up to the id in its stamp. The ids are those of the project that
        # sent the task, so they are relied on only if the marked questions fit them.
        asked = set[str]().union(*(each for form, each in marked.items() if form and form <= stamp))
        later = {question for question in questions if int(question) > stamp}
        return questions - asked if later & asked else later

    given = (one for row in export.annotations for one in row if not (one.skipped or one.copied))
    if cells := [question for annotation in given for question in unasked(annotation)]:
        names = [task.classes.names[question] for question in task.questions if question in cells]
        FileNote.QUESTIONS_UNASKED.tell(n=len(cells), names=names, path=export.path)
    return unasked
