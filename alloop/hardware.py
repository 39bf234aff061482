"""The device, the threads and the cluster that a command may compute on.

They belong to the machine and not to a project, so they are not among the settings.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from alloop.errors import AlloopError, UsageError

MOST_THREADS = 1024


@dataclass(frozen=True)
class Hardware:
    device: str = "auto"
    threads: int | None = None
    ray: str | None = None  # the Ray cluster that scores the pool

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", str(self.device)):
            raise UsageError(
                f"There is no device {self.device!r}. Choose auto, cpu, mps, cuda or one like cuda:1."
            )
        if self.threads is not None and not (
            isinstance(self.threads, int) and 1 <= self.threads <= MOST_THREADS
        ):
            raise UsageError(f"`--threads` is a whole number from 1 to {MOST_THREADS:,}.")
        if self.ray is not None and not re.fullmatch(r"auto|local|[^\s/]+:[0-9]{1,5}", str(self.ray)):
            raise UsageError("`--ray` takes auto, local, or the head node's address, such as 10.0.0.5:6379.")


_current: ContextVar[Hardware] = ContextVar("hardware")


def current_hardware() -> Hardware:
    return _current.get(Hardware())


@contextmanager
def using(hardware: Hardware) -> Iterator[None]:
    """Run models on this hardware within the block. With the default hardware, no library is imported."""
    with ExitStack() as stack:
        stack.callback(_current.reset, _current.set(hardware))
        if hardware.device not in ("auto", "cpu"):
            _require_gpu(hardware.device)
        if hardware.threads:
            stack.enter_context(_limited(hardware.threads))
        try:
            yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise AlloopError(
                    "The GPU ran out of memory. Close what else uses it, lower `batch_size`, `window` or "
                    "`samples` in "
                    "alloop.toml, or add `--device cpu`."
                ) from None
            raise


def is_out_of_memory(error: RuntimeError) -> bool:
    """Return whether a GPU ran out of memory. For Apple's GPU, only the error's message shows that."""
    by_class = "torch" in sys.modules and isinstance(error, sys.modules["torch"].OutOfMemoryError)
    return by_class or "MPS backend out of memory" in str(error)


def _require_gpu(device: str) -> None:
    import torch

    if device == "mps":
        if not torch.backends.mps.is_available():
            raise AlloopError("mps cannot be used: PyTorch finds no Apple GPU here. Leave out `--device`.")
        return
    found = torch.cuda.device_count()
    if (torch.device(device).index or 0) >= found:
        there = f"the last is cuda:{found - 1}" if found else "PyTorch finds no CUDA GPU here"
        raise AlloopError(f"{device} cannot be used: {there}. Choose another `--device`, or leave it out.")


@contextmanager
def _limited(threads: int) -> Iterator[None]:
    """Limit torch, Arrow and the BLAS libraries to so many threads within the block."""
    import pyarrow as pa
    import scipy.linalg  # noqa: F401  (its BLAS can only be limited once it is loaded)
    import torch
    from threadpoolctl import threadpool_limits

    with ExitStack() as stack:
        for read, write in [(torch.get_num_threads, torch.set_num_threads), (pa.cpu_count, pa.set_cpu_count)]:
            stack.callback(write, read())
            write(threads)
        stack.enter_context(threadpool_limits(threads))
        yield
