"""What the benchmarks share: their arguments, the data, results that survive a stop, and timing."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from importlib.metadata import distributions
from pathlib import Path

import pandas as pd

from alloop import Project
from alloop.hashing import digest
from alloop.settings import SETTINGS_FILE, settings_text

ROOT = Path(__file__).parents[1]
SOURCES = ("alloop", "alloop_batchbald", "benchmarks")
# These options say which results are wanted, or where they go, and change none.
ONLY_CHOOSE = {
    "parts",
    "studies",
    "tables",
    "sets",
    "sizes",
    "encoders",
    "heads",
    "strategies",
    "seeds",
    "runs",
}
ONLY_CHOOSE |= {"campaigns", "ceiling", "again", "prepare", "side", "work", "cache", "data"}

_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def arguments(description, data=True):
    """A parser with the options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=data, help="holds NAME/train.parquet and NAME/test.parquet"
    )
    parser.add_argument(
        "--work", type=Path, default=Path(__file__).with_name("work"), help="results are kept here"
    )
    parser.add_argument("--cache", type=Path, help="features; by default in the work folder")
    return parser


def parse(parser):
    """`work` becomes a folder for this code and these options, so that no older result is taken up."""
    options = parser.parse_args()
    options.cache = (options.cache or options.work / "cache").absolute()
    options.work = options.work.absolute() / made_by(options)
    if not options.work.exists():
        # Features are named after all that made them, and so can be shared. A fit's answers cannot.
        shutil.rmtree(options.cache / "trials", ignore_errors=True)
        options.work.mkdir(parents=True)
    return options


def made_by(options):
    """A digest of the code, the libraries, the machine, the data, and the options that change a result."""
    code = [
        path
        for folder in SOURCES
        for path in sorted((ROOT / folder).rglob("*.py"))
        if "work" not in path.relative_to(ROOT).parts
    ]
    data = sorted(options.data.rglob("*.*")) if options.data else []
    return digest(
        *(path.read_bytes() for path in code),
        sorted({(package.name, package.version) for package in distributions()}),
        (platform.node(), os.cpu_count()),
        [(path.relative_to(options.data), path.stat().st_size, path.stat().st_mtime_ns) for path in data],
        sorted((name, value) for name, value in vars(options).items() if name not in ONLY_CHOOSE),
    )


def read(options, name, split):
    return pd.read_parquet(options.data / name / f"{split}.parquet")


def write_settings(options, folder, changes=None):
    """Default settings, but for the shared cache and any `changes`."""
    folder.mkdir(parents=True, exist_ok=True)
    changes = {"model.cache": str(options.cache), **(changes or {})}
    (folder / SETTINGS_FILE).write_text(settings_text(folder, changes))


def new_project(options, folder, rows, changes=None, **init):
    write_settings(options, folder, changes)
    rows.to_parquet(folder / "items.parquet")
    project = Project(folder)
    project.init(folder / "items.parquet", **init)
    return project


def run_command(*words):
    """Run `alloop` as a user would, and return its seconds and peak megabytes."""
    return run_python("-m", "alloop", *words)


def run_python(*words):
    # From a small process of its own, since a child's peak starts at its parent's size.
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, words)]
    seconds, kilobytes = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(seconds), int(kilobytes) * 1024 / 10**6


def timed(call, *arguments):
    """The seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - started, result


def by_turns(calls, repeats):
    """Each call's median seconds. They take turns, so that a slow moment falls on each alike."""
    return pd.DataFrame(
        [{name: timed(call)[0] for name, call in calls.items()} for _ in range(repeats)]
    ).median()


def fresh(options, name):
    shutil.rmtree(options.work / name, ignore_errors=True)
    return options.work / name


def once(path, compute, *arguments):
    """What `compute` returns, kept as JSON within `work`, so that a stopped benchmark carries on."""
    if not path.exists():
        result = compute(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)
