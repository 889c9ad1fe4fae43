"""The original's two update rules, on PyTorch's fused AdamW."""

import math
from collections.abc import Callable
from typing import Any

import torch

from surefoot.config.sections.xlnet import PretrainSettings
from surefoot.runner.trainable import by_decay
from surefoot.xlnet.model import XLNet

BETAS = 0.9, 0.999


class OriginalAdam(torch.optim.AdamW):
    """TensorFlow's Adam. It adds epsilon before correcting the bias; with weight decay it corrects
    none.

    Both rules equal PyTorch's once its rate, epsilon and decay are rescaled for the step.
    """

    def __init__(
        self, model: XLNet, settings: PretrainSettings, groups: list[dict[str, Any]]
    ) -> None:
        self.epsilon, self.corrects_bias = settings.adam_epsilon, not settings.weight_decay
        decayed = {p for p in model.parameters() if p.dim() > 1} | {model.mask_embedding}
        groups = [group | {"updates": 0} for group in groups]
        groups = by_decay(groups, decayed.__contains__, "decay", settings.weight_decay)
        super().__init__(groups, betas=BETAS, fused=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        rates = [group["lr"] for group in self.param_groups]
        for group in self.param_groups:
            group["updates"] += 1
            first, second = (1 - beta ** group["updates"] for beta in BETAS)
            undo = 1.0 if self.corrects_bias else first / math.sqrt(second)
            group["eps"] = self.epsilon / math.sqrt(second)
            group["lr"] *= undo
            group["weight_decay"] = group["decay"] / undo
        loss = super().step(closure)
        for group, rate in zip(self.param_groups, rates, strict=True):
            group["lr"] = rate
        return loss
