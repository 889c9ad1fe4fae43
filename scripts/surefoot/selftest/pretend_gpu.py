"""A GPU played by the CPU, on which mixed devices raise and waits for the host are counted.

A tensor is on it if its storage is, so views follow. It cannot see into the backward pass or into
kernels, and it has the CPU's arithmetic and rules for autocast.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from surefoot import ROOT
from surefoot.internals import parse_arguments_of_to

HOST = torch.device("cpu")
DEVICE = torch.device("cpu", 1)  # Its type must be one that autocast and fused AdamW accept here.
NEED_VALUES = (
    "item tolist __bool__ __float__ __int__ __index__ nonzero argwhere masked_select unique "
    "unique_consecutive bincount equal allclose"
).split()
TAKE_HOST_TENSORS = (
    "__set__ _has_compatible_shallow_copy_type _pack_padded_sequence gru copy_"
).split()
"""`Module.to` swaps a parameter's data, and a packed sequence's lengths stay on the host."""
GROUP_BY_TRUE_DEVICE = "/torch/optim/", "/torch/nn/utils/clip_grad.py"
"""These ask C++ for their tensors' devices, which cannot be fooled."""


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _own_line() -> str:
    """Returns the innermost line of surefoot that led here."""
    frame: Any = inspect.currentframe()
    while frame:
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(ROOT) and str(path) != __file__:
            return f"{path.name}:{frame.f_lineno}"
        frame = frame.f_back
    return "elsewhere"


class PretendGpu(TorchFunctionMode):
    """A context within which `torch.device("cuda")` names the pretend GPU."""

    def __init__(self) -> None:
        super().__init__()
        self.storages = WeakSet[torch.UntypedStorage]()
        self.synchronisations = Counter[str]()
        """How often each line has made the host wait."""

    def _holds(self, value: object) -> bool:
        return isinstance(value, Tensor) and value.untyped_storage() in self.storages

    def _claim[T](self, result: T) -> T:
        self.storages.update(t.untyped_storage() for t in _leaves(result) if isinstance(t, Tensor))
        return result

    def _wait(self) -> None:
        self.synchronisations[_own_line()] += 1

    def _move(self, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
        to_other = args and isinstance(args[0], Tensor)
        device, kind, non_blocking, _ = parse_arguments_of_to(*args, **kwargs)
        was_here = self._holds(tensor)
        goes_here = self._holds(args[0]) if to_other else device == DEVICE if device else was_here
        moved = tensor.to(kind or tensor.dtype, copy=copy or goes_here != was_here)
        if goes_here != was_here and not (goes_here and non_blocking):
            self._wait()
        return self._claim(moved) if goes_here else moved

    def _check_index(self, tensor: Tensor, index: Any) -> None:
        for part in index if isinstance(index, tuple) else (index,):
            if self._holds(part) and not self._holds(tensor):
                raise RuntimeError("A tensor on the host is indexed by one on the GPU.")
            if self._holds(part):
                waits = part.dtype == torch.bool  # The result's size must be known.
            else:
                waits = self._holds(tensor) and isinstance(part, Tensor | np.ndarray | list)
            if waits:
                self._wait()

    def _check(self, name: str, args: tuple[Any, ...], tensors: list[Tensor]) -> None:
        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU cannot become a NumPy array.")
        if name in ("__getitem__", "__setitem__"):
            self._check_index(*args[:2])
            tensors = [value for value in (args[0], *args[2:]) if isinstance(value, Tensor)]
        on_host = [tensor for tensor in tensors if tensor.dim() and not self._holds(tensor)]
        if on_host and name not in TAKE_HOST_TENSORS:
            raise RuntimeError(f"{name} is given tensors on the GPU and on the host.")
        if name in NEED_VALUES or (name == "copy_" and on_host):
            self._wait()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func is torch.device:
            named = func(*args, **kwargs)
            return DEVICE if named.type == "cuda" else named
        frame: Any = inspect.currentframe()
        is_unchecked = any(each in frame.f_back.f_code.co_filename for each in GROUP_BY_TRUE_DEVICE)
        del frame  # It would keep itself alive, with its tensors.
        if name in ("to", "cpu") and not is_unchecked:
            return self._move(*args, HOST) if name == "cpu" else self._move(*args, **kwargs)
        tensors = [t for t in _leaves([args, list(kwargs.values())]) if isinstance(t, Tensor)]
        is_here = any(map(self._holds, tensors))
        if is_here and name == "__get__":
            answers = {"device": DEVICE, "is_cpu": False}
            if (attribute := func.__self__.__name__) in answers:  # type: ignore[attr-defined]
                return answers[attribute]
        if is_here and not is_unchecked:
            self._check(name, args, tensors)
        if (device := kwargs.get("device")) is not None:
            if device == DEVICE and name in ("tensor", "as_tensor") and not is_here:
                self._wait()
            is_here = device == DEVICE
            kwargs = kwargs | {"device": HOST} if is_here else kwargs
        result = func(*args, **kwargs)
        if is_here and name != "copy_":
            self._claim(result[0] if name == "_pack_padded_sequence" else result)
        return result
