"""A GPU that is not there. Tensors stay in main memory, and are held to a real one's rules about mixing."""

from contextlib import ExitStack, contextmanager
from unittest import mock
from weakref import WeakSet

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CROSSING = {
    "copy_",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "_pack_padded_sequence",
    "_pad_packed_sequence",
}


def _leaves(value):
    """List what nested sequences and dicts hold. This runs for every operation, and torch's own is slower."""
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for each in value for leaf in _leaves(each)] if isinstance(value, tuple | list) else [value]


class PretendGpu(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device, self._storages, self.calls = torch.device(kind), WeakSet(), 0

    def _holds(self, tensor):
        return not tensor.is_meta and tensor.untyped_storage() in self._storages

    def _named(self, value):
        return isinstance(value, torch.device) and value.type == self.device.type

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        given = _leaves((args, kwargs))
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        there = [self._holds(each) for each in tensors]
        if name == "__get__" and there[0] and func.__self__.__name__ in ("device", "is_cuda"):
            return self.device if func.__self__.__name__ == "device" else self.device.type == "cuda"
        if name == "_parse_to":
            return func(*args, **kwargs)
        if name in ("numpy", "__array__") and there[0]:
            raise TypeError("A tensor on the GPU cannot become an array.")
        devices = [each for each in given if isinstance(each, torch.device)]
        lands = self._named(devices[0]) if devices else any(there)
        if name in ("to", "cpu", "type_as"):
            lands = lands if devices else name != "cpu" and there[-1]
        elif name not in CROSSING:
            self._refuse_mixing(name, args, tensors, there)
        if devices:
            args, kwargs = tree_map(
                lambda each: torch.device("cpu") if self._named(each) else each, (args, kwargs)
            )
        result = func(*args, **kwargs)
        if tensors and result is tensors[0] and name in ("to", "cpu", "as_tensor") and lands != there[0]:
            result = result.clone()
        if lands and name not in CROSSING:
            self.calls += 1
            for each in _leaves(result):
                if isinstance(each, torch.Tensor):
                    assert each.dtype != torch.float64 or self.device.type != "mps", name
                    self._storages.add(each.untyped_storage())
        return result

    def _refuse_mixing(self, name, args, tensors, there):
        """A number may be anywhere, and an index for a tensor on the GPU too."""
        if name in ("__getitem__", "__setitem__") and there[0]:
            value = args[2] if name == "__setitem__" else None
            indexed = any(
                isinstance(each, torch.Tensor | list)
                for each in tree_leaves(args[1], is_leaf=lambda x: isinstance(x, list))
            )
            if not (indexed and isinstance(value, torch.Tensor) and value.ndim and not self._holds(value)):
                return
        elif name == "__setitem__" and not any(there[1:-1]) and len(tensors) == 2 and tensors[1] is args[2]:
            return  # a plain copy
        if any(there) and any(each.ndim and not own for each, own in zip(tensors, there, strict=True)):
            raise RuntimeError(f"{name} was given tensors on two devices.")


@contextmanager
def pretending(kind):
    """The engines' worker threads are held to the same rules."""
    from alloop.models.inference.engines import TorchEngine

    gpu, run, adam = PretendGpu(kind), TorchEngine._run, torch.optim.Adam

    def run_there(engine, batch):
        with gpu:
            return run(engine, batch)

    def step(optimiser, real=adam.step):
        with torch._C.DisableTorchFunction():  # its state follows its weights by itself
            return real(optimiser)

    with ExitStack() as stack:
        stack.enter_context(
            mock.patch("alloop.models.device.current_hardware", lambda: mock.Mock(device=kind))
        )
        stack.enter_context(mock.patch.object(TorchEngine, "_run", run_there))
        stack.enter_context(mock.patch.object(adam, "step", step))
        stack.enter_context(mock.patch("torch.cuda.is_bf16_supported", lambda _: False))
        stack.enter_context(mock.patch("torch.nn.utils.clip_grad_norm_", lambda *_: None))
        stack.enter_context(gpu)
        yield gpu
