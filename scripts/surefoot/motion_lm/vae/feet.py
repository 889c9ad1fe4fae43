"""How far the feet move along the floor, read from features, and a root that follows them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.mocap.samples import Statistics
from surefoot.mocap.skeleton import CONTACTS

ROOT_CHANNELS = 3  # The turning speed, and the velocity along the floor.


class Feet(nn.Module):
    """Reads the feet's movement from normalised features [B, T, F]."""

    mean: Tensor
    std: Tensor
    channels: Tensor

    def __init__(self, statistics: Statistics) -> None:
        super().__init__()
        skeleton = statistics.skeleton
        starts = [skeleton.positions.start + 3 * (joint - 1) for joint in skeleton.contacts]
        channels = [*range(ROOT_CHANNELS), *starts, *(start + 2 for start in starts)]
        self.register_buffer("channels", torch.tensor(channels), persistent=False)
        self.register_buffer("mean", torch.tensor(statistics.mean[channels]), persistent=False)
        self.register_buffer("std", torch.tensor(statistics.std[channels]), persistent=False)

    def steps(self, frames: Tensor) -> Tensor:
        """Returns [B, T - 1, foot joints, 2]: the steps to the next frame, in its heading."""
        values = frames.index_select(2, self.channels).float() * self.std + self.mean
        yaw, root_x, root_z, x, z = values.split([1, 1, 1, CONTACTS, CONTACTS], dim=2)
        cos, sin = (2 * yaw).cos(), (2 * yaw).sin()
        before = torch.stack([cos * x + sin * z - root_x, cos * z - sin * x - root_z], dim=-1)
        return torch.stack([x, z], dim=-1)[:, 1:] - before[:, :-1]

    def followed_by_root(self, frames: Tensor, support: Tensor, moves_on: Tensor) -> Tensor:
        """Changes the root's velocity so that the joint that bears the weight stays in its place.

        `support` [B, T, foot joints + 1] has the logits of each joint bearing it, and of none.
        `moves_on` [B, T - 1] marks the frames that are followed by another.
        """
        weights = support[:, :-1].float().softmax(-1)[..., :CONTACTS, None]
        slide = (weights * self.steps(frames)).sum(2) * moves_on[..., None]
        change = slide / self.std[1:ROOT_CHANNELS]
        return frames - functional.pad(change, (1, frames.shape[2] - ROOT_CHANNELS, 0, 1))
