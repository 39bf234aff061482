"""What the benchmarks share: their arguments, the data, results that survive a stop, and timing."""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from alloop import Project
from alloop.settings import SETTINGS_FILE, settings_text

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
        "--work", type=Path, default=Path(__file__).with_name("work"), help="kept between runs"
    )
    parser.add_argument("--cache", type=Path, help="features; by default in the work folder")
    return parser


def parse(parser):
    options = parser.parse_args()
    options.work = options.work.absolute()
    options.work.mkdir(parents=True, exist_ok=True)
    options.cache = (options.cache or options.work / "cache").absolute()
    return options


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
    """What `compute` returns, kept as JSON so that a stopped benchmark carries on where it was."""
    if not path.exists():
        result = compute(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)
