"""Weights: ours as safetensors, and those of other programs."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from surefoot.artifacts import Artifact
from surefoot.errors import UserError

WEIGHTS = "model.safetensors"
SAFE_TO_UNPICKLE = (
    r"collections\.OrderedDict|torch\._utils\._rebuild_(tensor_v2|parameter)"
    r"|torch\.[A-Za-z0-9]+Storage"
)


def save_weights(weights: Mapping[str, Tensor], path: Path) -> None:
    # Copies, since safetensors refuses tensors that share storage. Python writes the file, so that
    # it follows the umask and a full disk is an OSError.
    apart = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    path.write_bytes(safetensors.torch.save(apart, metadata={"format": "pt"}))


def load_weights[M: nn.Module](module: M, artifact: Artifact, name: str = WEIGHTS) -> M:
    module.load_state_dict(safetensors.torch.load_file(artifact.file(name)))
    return module


@torch.no_grad()
def load_views(views: Mapping[str, Tensor], artifact: Artifact) -> None:
    """Fills views into a model's tensors from the stored weights of the same names."""
    stored = safetensors.torch.load_file(artifact.file(WEIGHTS))
    for name, view in views.items():
        view.copy_(stored[name])


class _Inert(dict[Any, Any]):
    """Stands in for whatever else a checkpoint holds, such as its trainer's settings."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = __init__


class _TensorsOnly(pickle.Unpickler):
    """Unpickles only tensors, so no code runs. `weights_only` refuses Lightning's checkpoints."""

    def find_class(self, module: str, name: str) -> Any:
        is_safe = re.fullmatch(SAFE_TO_UNPICKLE, f"{module}.{name}")
        return super().find_class(module, name) if is_safe else _Inert


def read_foreign(path: Path) -> dict[str, Tensor]:
    """Reads the tensors of safetensors, of a saved `state_dict`, or of a Lightning checkpoint."""
    unpickler = SimpleNamespace(
        __name__="tensors_only",
        Unpickler=_TensorsOnly,
        load=lambda file, **options: _TensorsOnly(file, **options).load(),
    )
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with path.open("rb") as file:
            stored = torch.load(file, "cpu", unpickler, weights_only=False)
        return {
            name: w for name, w in stored.get("state_dict", stored).items() if isinstance(w, Tensor)
        }
    except (
        SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        AttributeError,
        LookupError,
        ValueError,
    ) as error:
        raise UserError(
            f"{path} is cut short, or holds no weights ({error!r:.200}). Download it again."
        ) from error
