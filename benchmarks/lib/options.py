"""The options that every benchmark takes, its sizes, and the folder in which it keeps its results."""

import argparse
import os
import platform
import shutil
import sys
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from alloop.hashing import digest

ROOT = Path(__file__).parents[2]
SOURCES = ("alloop", "alloop_batchbald", "benchmarks")
# These options say which results are wanted, or where they go. They do not change any result.
ONLY_CHOOSE = {"parts", "sets", "sizes", "encoders", "heads", "strategies", "seeds", "runs", "campaigns"}
ONLY_CHOOSE |= {"ceiling", "again", "work", "cache", "data", "studio"}
# This is read before the arguments are parsed, so that a script can state its sizes as constants.
TINY = "--tiny" in sys.argv


def sized(full, tiny=None):
    """Return `full`, or with `--tiny` return `tiny`, which by default is a twentieth of the count `full`."""
    if not TINY:
        return full
    return max(1, full // 20) if tiny is None else tiny


def arguments(description, parts=(), data=True):
    """Make a parser with the common options. With `parts`, the user can choose among those by `--parts`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--data", type=Path, required=data, help="a folder with NAME/train.parquet and NAME/test.parquet"
    )
    parser.add_argument("--work", type=Path, default=ROOT / "benchmarks/work", help="where results are kept")
    parser.add_argument("--cache", type=Path, help="where features are kept; by default in the work folder")
    parser.add_argument("--tiny", action="store_true", help="only check that it runs, on very few items")
    if parts:
        parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    return parser


def parse(parser):
    """Parse the arguments. `work` becomes a folder that only this code, data and options write to."""
    options = parser.parse_args()
    options.cache = (options.cache or options.work / "cache").absolute()
    options.work = options.work.absolute() / _made_by(options)
    if not options.work.exists():
        # Cached features are named after all that made them, so they stay. Cached predictions are not.
        shutil.rmtree(options.cache / "trials", ignore_errors=True)
        options.work.mkdir(parents=True)
    return options


def run_parts(parser, parts):
    """Parse the arguments, and call the function of each chosen part with them."""
    options = parse(parser)
    for name in options.parts:
        parts[name](options)


def _made_by(options):
    """Digest the code, the libraries, the machine, the data, and the options that change a result."""
    code = [
        path
        for folder in SOURCES
        for path in sorted((ROOT / folder).rglob("*.py"))
        if "work" not in path.relative_to(ROOT).parts
    ]
    data = sorted(options.data.rglob("*.*")) if options.data else []
    return digest(
        *(path.read_bytes() for path in code),
        _libraries(),
        (platform.node(), os.cpu_count()),
        [(path.relative_to(options.data), path.stat().st_size, path.stat().st_mtime_ns) for path in data],
        sorted((name, value) for name, value in vars(options).items() if name not in ONLY_CHOOSE),
    )


@cache
def _libraries():
    return sorted({(package.name, package.version) for package in distributions()})
