"""Makes the request that asks a language model about one item. See docs/prompts.md."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from alloop.errors import AlloopError
from alloop.hashing import digest
from alloop.language_model.delimiting import defused, delimited
from alloop.language_model.exchange import Message, Request
from alloop.language_model.template import Template, template_path
from alloop.tasks.base import Task
from alloop.tasks.part import Item
from alloop.wording import fold, tidied

BYTES_IN_A_TOKEN = 4  # on average. Counting bytes allows for the scripts in which a character costs more.
TOKENS_AROUND_A_MESSAGE = 5  # for its role, its start and its end


class Example(NamedTuple):
    """An item that people labelled, as a prompt shows it."""

    content: Mapping[str, str]  # its texts, by column
    answer: str  # its label, in the form that the model is asked to reply in
    only: Sequence[str] = ()  # if it answers only some of a table's questions, their names


def estimated_tokens(messages: list[Message]) -> int:
    """Estimate the length of a prompt. The true number depends on the model's tokeniser."""
    return sum(tokens_in(message["content"]) + TOKENS_AROUND_A_MESSAGE for message in messages)


def tokens_in(text: str) -> int:
    """Estimate the number of tokens in a text."""
    return ceil(len(text.encode()) / BYTES_IN_A_TOKEN)


class Prompter:
    """Fills in a project's template for each item.

    `digest` identifies the prompt. It depends on all that is the same for every item, and not on the labels.
    """

    def __init__(self, task: Task, root: Path) -> None:
        """Read and check the template. `root` is the project's folder."""
        if task.has_classes and not task.classes.names:
            raise AlloopError(
                "The project has no classes for a language model to choose from. Add them with "
                "`alloop classes add`."
            )
        settings, classes = task.settings, task.classes
        described = classes.described(settings.annotation.descriptions)
        self._task, questions = task, {each: tidied(words) for each, words in task.questions.items()}
        self._shared: dict[str, Any] = {
            "task": task.labels.prompt_task,
            "answer_format": task.labels.prompt_format,
            "instructions": settings.annotation.instructions.strip(),
            "classes": [
                {"name": name, "description": tidied(described.get(classes.stored_name(class_id), ""))}
                for class_id, name in classes.names.items()
                if class_id not in questions
            ],
            "questions": [
                {"name": classes.names[each], "wording": words} for each, words in questions.items()
            ],
        }
        path = template_path(root, settings.suggest.template)
        self._template = Template(path, [*self._shared, "examples", "item"])
        self._check_template()
        # A question's wording says what is asked. Renaming or moving it is not worth paying for every text.
        asked = self._shared | {"questions": sorted(questions.items())}
        self.digest = digest(self._template.source.strip(), asked, settings.suggest.examples)

    def request(self, item: Item, examples: Sequence[Example]) -> Request:
        """Return the request for an item, which has `key` and the content. No other column is sent."""
        # A token can be much shorter than the average in a rare word or a code, so the bound is doubled.
        longest = 2 * tokens_in(self._task.labels.longest_reply(item))
        return Request(item["key"], self._messages(item, examples), longest)

    def _messages(self, item: Item, examples: Sequence[Example]) -> list[Message]:
        own, shown = delimited({name: item[name] for name in self._task.content_columns}), []
        for example in examples:
            content = delimited(example.content)
            if example.only:  # Without these lines, the example would teach the model to leave questions out.
                content["questions"] = f"Answer only these questions: {', '.join(example.only)}"
                own["questions"] = "Answer all the questions."
            # An answer can quote its item's text, and so needs the same care.
            shown.append({"item": content, "answer": defused(example.answer)})
        return self._template.messages(self._shared | {"examples": shown, "item": own})

    def _check_template(self) -> None:
        """Fill in the template for a made-up item, so that a mistake shows before anything is paid for."""
        columns = self._task.content_columns
        item = {name: digest("item", name) for name in columns}
        example = Example(dict.fromkeys(columns, "An example."), "An answer")
        # An item can get any number of examples, up to the setting, so the extremes are tried.
        most = self._task.settings.suggest.examples
        for number in (0, min(1, most), most):
            prompt = " ".join(message["content"] for message in self._messages(item, [example] * number))
            if missing := [name for name in columns if item[name] not in prompt.lower()]:
                raise self._template.error(
                    f"does not show the item's {missing[0]!r}. Put `{{{{ item }}}}` where the item belongs."
                )
            for question in self._shared["questions"]:
                if not any(fold(words) in fold(prompt) for words in question.values()):
                    raise self._template.error(
                        f"does not ask the question {question['name']!r}. List each of the `questions` with "
                        "its `name` and its `wording`, as the default template does."
                    )
