"""What the benchmarks share: their arguments, the data, results that survive a stop, and timing."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil

from alloop import Project
from alloop.settings import SETTINGS_FILE, settings_text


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
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "alloop", *map(str, words)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"alloop {words[0]} failed")
    return time.perf_counter() - started, peak / 2**20


def once(path, compute, *arguments):
    """What `compute` returns, kept as JSON so that a stopped benchmark carries on where it was."""
    if not path.exists():
        result = compute(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)
