"""A model and a batch small enough to reason about."""

import numpy as np
import torch

from surefoot.config.sections.xlnet import ModelSettings
from surefoot.xlnet.model import Inputs, XLNet
from surefoot.xlnet.permutation import draw_order


def lively_model(**dropout):
    torch.manual_seed(0)
    model = XLNet(ModelSettings(n_layer=3, d_model=16, n_head=2, d_inner=16), 50, **dropout)
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return model


def inputs_with(marked, rows=3):
    rng = np.random.default_rng(0)
    ids = torch.from_numpy(rng.integers(9, 50, (rows, 16)))
    is_masked = torch.zeros_like(ids).index_fill(1, torch.tensor(marked), 1)
    order = torch.from_numpy(draw_order(rng, rows, (4, 12), None))
    return Inputs(
        ids,
        (torch.arange(16) > 9).long().expand(rows, -1),
        is_masked,
        order,
        torch.arange(rows) == 1,
    )
