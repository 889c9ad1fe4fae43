"""Weights as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from surefoot.artifacts.manifest import Artifact

WEIGHTS = "model.safetensors"


def save_weights(weights: Mapping[str, Tensor], path: Path) -> None:
    # Copies, since safetensors refuses tensors that share storage. Python writes the file, so that
    # it follows the umask and a full disk is an OSError.
    apart = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    path.write_bytes(safetensors.torch.save(apart, metadata={"format": "pt"}))


def load_weights[M: nn.Module](module: M, artifact: Artifact, name: str = WEIGHTS) -> M:
    module.load_state_dict(safetensors.torch.load_file(artifact.file(name)))
    return module
