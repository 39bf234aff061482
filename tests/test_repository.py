"""The docs, the examples and the layout agree with the code."""

import ast
import re
import runpy
import shutil
from pathlib import Path

import pytest

from alloop import Project
from alloop.settings import load_settings
from alloop.store import schema

ROOT = Path(__file__).parents[1]


def test_the_generated_references_are_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run `make docs`"


def test_every_stored_column_is_documented():
    page = (ROOT / "docs/format.md").read_text()
    tables = {
        "pool": schema.POOL_SCHEMA,
        "annotations": schema.LOG_SCHEMA,
        "batch": schema.BATCH_SCHEMA,
        "routing": schema.ROUTING_SCHEMA,
        "curve": schema.CURVE_SCHEMA,
    }
    for table, columns in tables.items():
        section = page.partition(f"### {table}.parquet")[2].partition("###")[0]
        assert [name for name in columns.names if f"`{name}`" not in section] == []


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("projects/*/README.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
                ], (page, anchor)


def test_imports_point_one_way():
    layers = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    for path in (ROOT / "alloop").rglob("*.py"):
        own = path.relative_to(ROOT / "alloop").parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        modules = [
            node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
        ]
        used = {module.split(".")[1] for module in modules if module.startswith("alloop.")}
        assert not used & set(layers[: layers.index(own)] if own in layers else layers), path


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
