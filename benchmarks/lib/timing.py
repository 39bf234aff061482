"""Measures the time of calls, and the time and memory of whole commands."""

import io
import resource
import subprocess
import sys
import time
from contextlib import redirect_stdout

import pandas as pd

from alloop.cli import app
from lib.options import TINY

_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(call, *arguments):
    """Return the seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - started, result


def by_turns(calls, repeats):
    """Return each call's median seconds. The calls take turns, so that a slow moment affects all alike."""
    return pd.DataFrame(
        [{name: timed(call)[0] for name, call in calls.items()} for _ in range(repeats)]
    ).median()


def run_command(*words):
    """Run `alloop` as a user would, and return its seconds and its peak memory in megabytes.

    With `--tiny` the command runs in this process, since its imports would take far longer than its work.
    """
    if not TINY:
        return run_python("-m", "alloop", *words)
    with redirect_stdout(io.StringIO()):
        seconds, status = timed(lambda: app(list(map(str, words)), standalone_mode=False))
    if status:
        raise subprocess.CalledProcessError(status, ["alloop", *words])
    return seconds, _megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def run_python(*words):
    """Run Python with these arguments, and return its seconds and its peak memory in megabytes."""
    # A small process starts it, since a child's peak memory begins at the size of its parent.
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, words)]
    seconds, kilobytes = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(seconds), _megabytes(int(kilobytes))


def _megabytes(kilobytes):
    return kilobytes * 1024 / 10**6
