"""The task of answering the same few questions about every text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from alloop.errors import AlloopError, UsageError
from alloop.models.base import Learner, Model, Resources
from alloop.tasks.base import Task
from alloop.tasks.classes import spelling
from alloop.tasks.combinations import TABLE_READER
from alloop.tasks.qa.synthetic.messages import QUESTIONS
from alloop.tasks.qa.task import QuestionAnswering
from alloop.tasks.questions.asked import wording_of
from alloop.tasks.questions.form import TableForm
from alloop.tasks.questions.labels import TableLabels
from alloop.tasks.questions.metric import CellF1
from alloop.tasks.questions.nouns import NOUNS
from alloop.tasks.questions.synthetic import call_table
from alloop.wording import fold, listing

DEMO_CALLS = 160
# A question's name heads its column, so it must differ from the other columns that alloop reads or writes.
_RESERVED = re.compile(
    r"id|text|spans|round|split|picked_by|labeled_by|annotators?|suggestion|second look|people wanted"
    r"|prediction|(.*_)?confidence|uncertainty|route|score|not_asked|all agree on|disputed"
)


class QuestionTable(Task):
    title = "A table of questions"
    nouns = NOUNS
    parts = (TableLabels, TableForm, CellF1)
    default_strategy = "doubt-per-word"  # see docs/results-questions.md
    default_select = "top"
    provides = ("words",)
    multilingual, larger = QuestionAnswering.multilingual, QuestionAnswering.larger
    conflicts = TABLE_READER
    paid_by_word = True
    usual_batch = 50
    synthetic_settings: ClassVar[Mapping[str, Any]] = {"questions": QUESTIONS}

    @property
    def questions(self) -> dict[str, str]:
        return wording_of(self.settings, self.classes)

    @property
    def declared(self) -> list[str]:
        return list(self.settings.questions or {})

    def check(self) -> None:
        settings, names = self.settings, self.declared
        if settings.labels or settings.annotation.descriptions:
            way_out = "Leave out `labels`." if settings.labels else "Use `instructions`, not `descriptions`."
            raise UsageError(f"{self.title} has questions, and no classes. {way_out}")
        if dropped := self.classes.absent_from(names):
            raise AlloopError(
                f"`[questions]` in alloop.toml lacks {listing(dropped)}. A question cannot be removed, since "
                "its answers would be lost. Put it back. To rename it, then use `alloop classes rename`."
            )
        if not names:
            raise UsageError(
                f"{self.title} needs `--questions FILE`, with the columns `name` and `question`."
            )
        for name, wording in (settings.questions or {}).items():
            self.check_name(name)
            if not wording.strip():
                raise UsageError(f"The question {name!r} has no wording. Give it one in alloop.toml.")
            if sum(spelling(name) == spelling(other) for other in names) > 1:
                raise UsageError(
                    f"Two questions are called {name!r}, apart from case or spacing. Rename one."
                )
        super().check()

    def check_name(self, name: str) -> None:
        data = self.settings.data
        own = filter(None, [*data.text_column, data.id_column, data.group_column])
        if _RESERVED.fullmatch(fold(name)) or fold(name) in map(fold, own):
            raise UsageError(
                f"No question can be called {name!r}, since another column has that name. Choose another, "
                "such as one that ends in `_answer`."
            )
        if not name.strip() or re.search(r"[:|]", name):
            raise UsageError(f"A question needs a name that has no `:` or `|`, and {name!r} is not one.")

    def class_settings(self) -> dict[str, Any]:
        return {"questions": {self.classes.names[each]: words for each, words in self.questions.items()}}

    def learner(self, resources: Resources) -> Learner:
        from alloop.tasks.questions.learner.table_learner import TableLearner

        return TableLearner(self.settings, resources, self.questions)

    def load(self, resources: Resources, folder: Path) -> Model:
        from alloop.models.encoders.opening import OpenEncoders
        from alloop.tasks.questions.learner.table_reader import TableReader

        return TableReader.load(folder, OpenEncoders(resources), self.settings.model).asked(self.questions)

    @staticmethod
    def synthetic_data(seed: int) -> pd.DataFrame:
        return call_table(DEMO_CALLS, seed)


TASK = QuestionTable
