"""`init: neighbours`: starting weights that skip the unigram plateau.

From the original's random weights, attention is even over all keys, and a small model spends
hundreds of steps on word frequencies before it finds that neighbours matter.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from surefoot.xlnet.attention import frequencies
from surefoot.xlnet.model import Layer, XLNet

SLOWEST_FREQUENCY = 0.05  # Slower waves hardly tell near positions apart.
PEAK_SCORE = 12.0


@torch.no_grad()
def give_head_start(model: XLNet, unigram_cost: Tensor) -> None:
    """The output starts as the unigram model, and the heads look 1, -1, 2, -2, ... tokens back."""
    settings = model.settings
    model.output_bias.copy_(unigram_cost.mean() - unigram_cost)
    head = torch.arange(settings.n_head)
    frequency = frequencies(settings.d_model, torch.device("cpu"))
    angle = ((head // 2 + 1) * (1 - 2 * (head % 2)))[:, None] * frequency
    fast = frequency > SLOWEST_FREQUENCY
    # [H, D]: its product with a position code is 1 at the head's distance, and less elsewhere.
    tuned = torch.cat([angle.sin() * fast, angle.cos() * fast], dim=1) / fast.sum()
    for number, layer in enumerate(model.layers):
        assert isinstance(layer, Layer)
        bias = model.biases_of(number).position
        direction = functional.normalize(bias, dim=-1)
        bias.copy_(direction * math.sqrt(settings.d_head) / 2)
        layer.attention.position.weight += (2 * PEAK_SCORE * direction.mT * tuned[:, None]).flatten(
            0, 1
        )
