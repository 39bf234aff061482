"""Everything that the user docs promise is still on offer.

Each line of fixtures/interface.txt is a subject, a colon, and the names that are promised for it.
alloop may offer more than the file lists, and whatever the file does not list is free to change.
"""

import dataclasses
import inspect
import re
from typing import get_args, get_type_hints

import pytest
from typer.main import get_command

from alloop import AlloopError, Predictor, Project, UsageError
from alloop.acquisition import Samples, Shortlist, Strategy
from alloop.acquisition.registry import load_strategy, strategy_names
from alloop.cli import app
from alloop.results import Routed, Shares
from alloop.settings import Settings, flattened
from alloop.tasks import task_names
from alloop.tasks.qa.dialogues import clinical_dialogues
from tests.support.paths import FIXTURES


def arguments(function):
    """Every way to pass each argument: `k` by name, `1:k` in first place, and `k=` if it may be left out."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, parameter in enumerate(parameters, 1):
        places = [""] if parameter.kind == parameter.KEYWORD_ONLY else ["", f"{place}:"]
        endings = [""] if parameter.default is parameter.empty else ["", "="]
        yield from (start + parameter.name + ending for start in places for ending in endings)


def members(kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    yield kind.__name__, [*dir(kind), *fields]
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        yield f"{kind.__name__}.{name}()", arguments(method)


def result_fields(path, kind):
    """The fields that `--json` prints, by their path from the method. Their classes are private."""
    if dataclasses.is_dataclass(kind):
        names, types = [field.name for field in dataclasses.fields(kind)], get_type_hints(kind)
        yield f"result {path}", names
        for name in names:
            yield from result_fields(f"{path}.{name}", types[name])
    for inner in get_args(kind):
        yield from result_fields(path, inner)


def flags(name, command):
    yield name, [flag for parameter in command.params for flag in parameter.opts + parameter.secondary_opts]
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


def offered():
    yield from flags("alloop", get_command(app))
    for name in flattened(Settings()):
        section, _, setting = name.rpartition(".")
        yield f"settings {section}".strip(), [setting]
    yield "tasks", task_names()
    yield "strategies", strategy_names()
    for name in strategy_names():
        yield f"strategy {name}", arguments(type(load_strategy(name)))
    for function in (Project, Predictor, clinical_dialogues):
        yield f"{function.__name__}()", arguments(function)
    for kind in (Project, Predictor, Strategy, Samples, Shortlist):
        yield from members(kind)
    for name, method in inspect.getmembers(Project, inspect.isfunction):
        if not name.startswith("_"):
            # These return a data frame, which has the result's fields in its `attrs`.
            in_attrs = {"route": Routed, "shares": Shares}
            yield from result_fields(name, in_attrs.get(name) or get_type_hints(method)["return"])


def test_every_promised_name_is_on_offer():
    lines = [line.split(": ") for line in (FIXTURES / "interface.txt").read_text().splitlines() if line]
    promised = {(subject, name) for subject, names in lines for name in names.split()}
    assert sorted(promised - {(subject, name) for subject, names in offered() for name in names}) == []


@pytest.mark.parametrize("kind", [Project, Predictor])
def test_every_argument_and_result_is_documented(kind):
    assert "Example:" in kind.__doc__
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            signature, docstring = inspect.signature(method), inspect.getdoc(method)
            described = docstring.partition("Args:")[2].partition("Returns:")[0]
            documented = re.findall(r"^    \*?(\w+): \S", described, re.MULTILINE)
            assert documented == list(signature.parameters)[1:], name
            assert ("Returns:" in docstring) == (signature.return_annotation is not None), name


def test_a_wrong_call_can_be_caught_as_any_failure():
    assert issubclass(UsageError, AlloopError)


def test_commands_that_write_a_table_print_the_promised_fields(trained, cli):
    for command in ("export", "predict"):
        printed = cli(command, "--out", f"{command}.csv", "--json", "-C", trained.folder).json
        assert printed.keys() >= {"rows", "out", "notes"}
