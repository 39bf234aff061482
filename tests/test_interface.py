"""What a release offers, every later one does. fixtures/interface.txt lists it, and only ever grows."""

import dataclasses
import inspect
import pkgutil
from pathlib import Path

from typer.main import get_command

import alloop
import alloop.acquisition
from alloop import results
from alloop.acquisition.registry import strategy_names
from alloop.cli import app
from alloop.models.base import Labeled
from alloop.settings import Settings, flattened
from alloop.tasks.qa.dialogues import clinical_dialogues


def parameters(name, function):
    yield f"{name}()"
    for place, given in enumerate(inspect.signature(function).parameters.values()):
        if given.name != "self":
            where = "" if given.kind == given.KEYWORD_ONLY else f"{place}: "
            yield f"{name}({where}{given.name}{'' if given.default is given.empty else '='})"


def members(kind):
    yield kind.__name__
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for name in {*vars(kind), *fields}:
        if inspect.isfunction(member := getattr(kind, name, None)) and not name.startswith("_"):
            yield from parameters(f"{kind.__name__}.{name}", member)
        elif not name.startswith("_"):
            yield f"{kind.__name__}.{name}"


def flags(name, command):
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-")
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


def offered():
    exported = [getattr(module, name) for module in (alloop, alloop.acquisition) for name in module.__all__]
    returned = [kind for kind in vars(results).values() if dataclasses.is_dataclass(kind)]
    for kind in [*exported, *returned, Labeled]:
        yield from members(kind)
    for made in (alloop.Project, alloop.Predictor, clinical_dialogues):
        yield from parameters(made.__name__, made)
    yield from flags("alloop", get_command(app))
    yield from (f"setting {name}" for name in flattened(Settings()))
    yield from (f"strategy {name}" for name in strategy_names())


def test_the_interface_is_the_listed_one():
    listed, found = (
        set((Path(__file__).parent / "fixtures/interface.txt").read_text().splitlines()),
        set(offered()),
    )
    assert sorted(listed - found) == [], "programs rely on these"
    assert sorted(found - listed) == [], "list these if they can be kept for good, and otherwise hide them"


def test_the_import_paths_that_the_docs_have_named_still_work():
    offered = (
        "alloop:Project alloop.acquisition:Strategy alloop.cli:app alloop.cli:main alloop.results:Status"
    )
    offered += " alloop.settings:settings_text alloop.tasks.qa.dialogues:clinical_dialogues"
    offered += " alloop.acquisition.strategies:McVariance alloop.acquisition.baselines:Softmax"
    assert all(map(callable, map(pkgutil.resolve_name, offered.split())))
