"""Reads the Jinja template of a prompt, and renders it as chat messages. See docs/prompts.md."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from alloop.errors import AlloopError
from alloop.language_model.exchange import Message
from alloop.wording import gist, listing

DEFAULT_TEMPLATE = Path(__file__).with_name("prompt.jinja")
ROLES = ("system", "developer", "user", "assistant")


def template_path(root: Path, setting: str | None) -> Path:
    """Return the file that the setting `template` names, or else the default template.

    A project may come from someone else, and a template's text is sent to a server. So the file must lie in
    the project's folder, even after links are followed.
    """
    if setting is None:
        return DEFAULT_TEMPLATE
    try:
        path = (root / setting).resolve()
    except (RuntimeError, ValueError):  # Links form a loop, or the name has a null character.
        path = None
    if path and not path.is_relative_to(root.resolve()):
        raise AlloopError(
            f"`template` in alloop.toml names {setting!r}, which lies outside the project's folder. A "
            "template's text is sent to the server, so copy the file into that folder and name the copy."
        )
    if not (path and path.is_file()):
        raise AlloopError(
            f"`template` in alloop.toml names {setting!r}, but {root.absolute()} has no such file. Correct "
            "the name, or leave `template` out to use the default prompt."
        )
    return path


class Template:
    """A template that runs in Jinja's sandbox, where it can read no file and change nothing."""

    def __init__(self, path: Path, names: Collection[str]) -> None:
        """Read the file, and check that it uses only these `names`, even in a branch that seldom runs."""
        self.path = path
        try:
            self.source = path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise self.error("is not in UTF-8. Save it again as UTF-8.") from None
        jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        try:
            tree = jinja.parse(self.source)
            unknown = meta.find_undeclared_variables(tree) - {*names, "message"}
        except TemplateSyntaxError as error:
            raise self.error(f"has a mistake in line {error.lineno}: {gist(error)}. Correct it.") from None
        if unknown:
            raise self.error(f"uses the unknown name {min(unknown)!r}. The names are {listing(names)}.")
        if [*meta.find_referenced_templates(tree)]:
            raise self.error("refers to another file. Put the whole prompt in this one.")
        self._template = jinja.from_string(tree)

    def messages(self, values: Mapping[str, Any]) -> list[Message]:
        """Render the template. One that never calls `message` gives a single message from the user.

        The messages are collected as they are rendered. They are not cut out of the finished text, so that
        nothing in an item can start or end one.
        """
        messages: list[Message] = []

        def message(role: str, caller: Callable[[], str]) -> str:
            if role not in ROLES:
                raise ValueError(f"the role {role!r} is not one of {listing(ROLES)}")
            if content := caller().strip():
                messages.append({"role": role, "content": content})
            return ""

        try:
            rest = self._template.render(values, message=message).strip()
        except Exception as error:  # A template is a small program, and can fail in any way.
            # Jinja names the Python class that lacks a field, which tells the template's author nothing.
            cause = re.sub(r"^'.*' has no attribute", "there is no field", gist(error))
            raise self.error(f"cannot be filled in: {cause}. Correct it.") from None
        if messages and rest:
            raise self.error(
                "has text outside its messages, which would not be sent. Put all of it between "
                '`{% call message("user") %}` and `{% endcall %}`.'
            )
        return messages or [{"role": "user", "content": rest}]

    def error(self, problem: str) -> AlloopError:
        return AlloopError(f"The template {self.path} {problem}")
