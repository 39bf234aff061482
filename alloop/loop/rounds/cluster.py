"""Scores the pool on Ray Data. Each worker reads the project's files, and only the shortlist comes back."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from alloop.acquisition.registry import strategy_for
from alloop.acquisition.search import ORDER, Score, Search
from alloop.errors import AlloopError, PassingError
from alloop.frames import Keyed, Scored
from alloop.hardware import Hardware, current_hardware, using
from alloop.loop.workspace import Workspace
from alloop.models.device import current_device
from alloop.progress import progress
from alloop.store.folder import Folder
from alloop.store.snapshot import Snapshot
from alloop.wording import gist

LOCAL = "local"
PIECES_PER_WORKER = 8  # With many small pieces, no worker is left working alone at the end.
LARGEST_PIECE = 131_072  # When a worker is lost, at most this many items are scored again.
CONNECT_SECONDS = 10
# Ray reads this variable when it is imported. Despite its name, "0" keeps Ray on loopback on Linux too.
ALLOW_CLUSTERS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
# Ray has no switch for its API server, which looks for a cloud's metadata service even when the dashboard and
# usage statistics are off. Given a port that does not exist, Ray logs an error and runs without that server.
NO_PORT = 65_536


def require_ray() -> None:
    if not find_spec("ray"):
        raise AlloopError(
            "`--ray` needs Ray. In alloop's folder, run `pip install '.[ray]'`, or leave it out."
        )


@dataclass(frozen=True)
class _Job:
    root: Path
    strategy: str
    search: Search
    hardware: Hardware
    drawing_threads: int


def search_on_cluster(
    snapshot: Snapshot, strategy: str, search: Search, items: Keyed, chunk_size: int
) -> Scored:
    """Score these items on the cluster, and return the same shortlist that one process would find."""
    hardware, gpus = current_hardware(), current_device().type == "cuda"
    assert hardware.ray is not None
    own = Hardware("cuda" if gpus else "cpu", hardware.threads or 1)
    job = _Job(snapshot.root.resolve(), strategy, search, own, torch.get_num_threads())
    # These are the chunks that one process would score, since a matrix's shape can change a score's last bit.
    chunks = list(snapshot.pool.chunks(items.index, chunk_size))
    with _connected(hardware.ray) as ray, progress(f"Scoring {len(items):,} items on Ray"):
        needs = {"CPU": own.threads or 1} | ({"GPU": 1} if gpus else {})
        workers = _places_for(needs, ray.nodes())
        step = int(np.clip(len(chunks) // (PIECES_PER_WORKER * workers), 1, LARGEST_PIECE // chunk_size))
        pieces = [
            {"positions": np.concatenate(chunks[start : start + step]).tobytes()}
            for start in range(0, len(chunks), step)
        ]
        size = min(workers, len(pieces))
        scored = ray.data.from_items(pieces, override_num_blocks=len(pieces)).map_batches(
            _Worker,
            fn_constructor_args=[job],
            batch_size=1,
            # All workers are requested at once, since Ray would not grow the pool, but one is enough to
            # begin.
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=size, initial_size=size),
            num_cpus=needs["CPU"],
            num_gpus=int(gpus),
        )
        best = scored.sort(ORDER, descending=True).limit(search.size).to_pandas()
    best = pd.DataFrame({name: best[name].to_numpy(float) for name in best}, best["position"].to_numpy(int))
    return snapshot.with_content(items.loc[best.index, ["key"]]).join(best.drop(columns="position"))


def _places_for(needs: dict[str, int], nodes: list[dict[str, Any]]) -> int:
    """Count the workers with these `needs` that fit on the live nodes."""
    alive = [node["Resources"] for node in nodes if node["Alive"]]
    if places := sum(min(int(node.get(name, 0)) // each for name, each in needs.items()) for node in alive):
        return places
    wanted = " and ".join(f"{each} {name}" for name, each in needs.items())
    raise AlloopError(
        f"No node of the Ray cluster has {wanted}. Add one, or change `--threads` or `--device`."
    )


class _Worker:
    def __init__(self, job: _Job) -> None:
        self._job = job

    @cached_property
    def _ready(self) -> tuple[Snapshot, int, Score]:
        job, workspace = self._job, Workspace(Folder(self._job.root))
        strategy, model = strategy_for(workspace.task, job.strategy), workspace.require_model()
        # The weights are drawn with the driver's number of threads, since that changes how they are rounded.
        with using(replace(job.hardware, threads=job.drawing_threads)):
            return workspace.snapshot, model.chunk_size, job.search.scorer(model, strategy)

    def __call__(self, piece: dict[str, Any]) -> dict[str, Any]:
        positions = np.frombuffer(b"".join(piece["positions"]), np.int64)
        with using(self._job.hardware):
            snapshot, chunk_size, score = self._ready
            best = self._job.search.shortlist(map(score, snapshot.chunks(positions, chunk_size, "Scoring")))
        numbers = best.select_dtypes("number").assign(position=best.index)
        return {str(name): column.to_numpy() for name, column in numbers.items()}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Yield the `ray` module, joined to a cluster. A program that has joined one itself keeps that one."""
    variables = {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
    with ExitStack() as stack:
        _set_variables(stack, variables | ({ALLOW_CLUSTERS: "0"} if address == LOCAL else {}))
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints there when a worker is lost.
        import ray.data

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            if address == LOCAL:
                _start(ray)
            else:
                _join(ray, address)
        context = ray.data.DataContext.get_current().copy()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.raise_original_map_exception = True
        stack.enter_context(ray.data.DataContext.current(context))
        logger = logging.getLogger("ray.data")
        stack.callback(setattr, logger, "handlers", logger.handlers)
        logger.handlers = [logging.NullHandler()]
        try:
            yield ray
        except ray.exceptions.RayError as error:
            raise _explained(error) from None


def _start(ray: Any) -> None:
    """Start a cluster that only this machine can reach, and that contacts no other."""
    if not ip_address(ray.util.get_node_ip_address()).is_loopback:
        raise AlloopError(
            "Ray was imported before alloop could keep it to this machine, so a local cluster would listen "
            f"on the network. Set {ALLOW_CLUSTERS}=0 before Python starts, or call `ray.init()` yourself."
        )
    ray.init(
        LOCAL,
        include_dashboard=False,
        dashboard_port=NO_PORT,
        logging_level=logging.CRITICAL,
        log_to_driver=False,
    )


def _join(ray: Any, address: str) -> None:
    try:
        if address != "auto":  # Ray itself would keep trying for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise PassingError(
            f"No Ray cluster can be joined at {address!r} ({gist(error)}).",
            "Run alloop on one of its nodes with `--ray auto`, or use `--ray local` for this machine alone.",
        ) from None


def _set_variables(stack: ExitStack, variables: dict[str, str]) -> None:
    """Set environment variables until the stack is closed."""
    for name in variables.keys() - os.environ.keys():
        stack.callback(os.environ.pop, name, None)
    stack.callback(os.environ.update, {name: os.environ[name] for name in variables if name in os.environ})
    os.environ.update(variables)


def _explained(error: BaseException) -> AlloopError:
    """Turn Ray's error into one for the user, quoting alloop's own error if a worker raised one."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, AlloopError):
        error, cause = cause, getattr(cause, "cause", None) or cause.__cause__
    return AlloopError(
        f"Scoring on Ray failed: {gist(getattr(cause, 'cause', cause) or error)}. Every node needs "
        "this alloop, and the project's folder and cache at the same paths. What was encoded is kept."
    )
