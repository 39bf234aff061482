"""The docs, the examples and the layout agree with the code."""

import ast
import re
import runpy
import shutil
from importlib.util import resolve_name
from pathlib import Path

import pytest

from alloop import Project
from alloop.settings import load_settings
from alloop.store import schema
from alloop.tasks import task_names
from tests.support.paths import ROOT


def test_the_generated_references_are_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run `make docs`"


def test_the_tutorial_runs_and_shows_what_it_prints():
    def words(page):
        return set(re.findall(r"[A-Za-z]{4,}", page))

    ran = runpy.run_path(ROOT / "docs/generate.py")["tutorial"]()
    # Another processor's last digits can tip a verdict.
    assert len(words(ran) ^ words((ROOT / "docs/tutorial.md").read_text())) < 15, "run `make docs`"
    assert Path("all.csv").exists() and Path("clinic/report.html").exists()


def test_every_stored_column_is_documented():
    page = (ROOT / "docs/format.md").read_text()
    tables = {
        "pool": schema.POOL_SCHEMA,
        "annotations": schema.LOG_SCHEMA,
        "batch": schema.BATCH_SCHEMA,
        "routing": schema.ROUTING_SCHEMA,
        "suggestions": schema.SUGGESTIONS_SCHEMA,
        "audited": schema.AUDITED_SCHEMA,
        "draws": schema.DRAWS_SCHEMA,
        "curve": schema.CURVE_SCHEMA,
    }
    for table, columns in tables.items():
        section = page.partition(f"### {table}.parquet")[2].partition("###")[0]
        assert [name for name in columns.names if f"`{name}`" not in section] == []


def test_links_in_the_docs_lead_somewhere():
    for page in [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("projects/*/README.md"),
        ROOT / "benchmarks/README.md",
    ]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ], (page, anchor)


def imports_of(path):
    """The full dotted name of everything that a file imports, in whichever form, as a list of its parts."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    layers = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert layers
    for path in (ROOT / "alloop").rglob("*.py"):
        own = path.relative_to(ROOT / "alloop").parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        # Lower case makes `from alloop import Project` count as an import of `project`.
        used = {part.lower() for name in imports_of(path) if name[0] == "alloop" for part in name[1:2]}
        assert not used & set(layers[: layers.index(own)] if own in layers else layers), path


def test_tests_share_code_only_through_the_support_package():
    for path in (ROOT / "tests").rglob("*.py"):
        for name in imports_of(path):
            assert name[0] != "tests" or name[1:2] in (["support"], ["fixtures"]), (path, name)


def test_only_a_task_knows_its_name():
    for path in (ROOT / "alloop").rglob("*.py"):
        if not path.is_relative_to(ROOT / "alloop/tasks") and path.name != "defaults.py":
            # Prodigy and tables of tokens have a word "ner" of their own.
            # "questions" is also the name of a setting, and a common word.
            names = (
                set(task_names())
                - {"questions"}
                - ({"ner"} if path.is_relative_to(ROOT / "alloop/files") else set())
            )
            names = {f'"{name}"' if name == "pairs" else rf"\b{name}\b" for name in names}  # a common word
            text = path.read_text()
            if path.is_relative_to(ROOT / "alloop/papers"):  # whose parts implement the tasks' interfaces
                text = re.sub(r"from alloop\.tasks\.\S+ import", "", text)
            assert not re.search(rf"(?i){'|'.join(names)}", text), path


def test_the_product_uses_no_mocks():
    assert [path for path in (ROOT / "alloop").rglob("*.py") if "unittest" in path.read_text()] == []


@pytest.mark.parametrize(
    "settings", sorted(ROOT.glob("projects/*/alloop.toml")), ids=lambda path: path.parent.name
)
def test_example_settings_load(settings):
    assert load_settings(settings.parent).data.files


def test_the_example_with_its_own_data_builds():
    Path("example").mkdir()
    for name in ("alloop.toml", "messages.csv"):
        shutil.copy(ROOT / "projects/patient-messages" / name, "example")
    assert Project("example").init().items == 300
