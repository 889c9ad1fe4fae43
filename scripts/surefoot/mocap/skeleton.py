"""The skeletons of HumanML3D and KIT-ML, and the layout of their features."""

import itertools
from dataclasses import dataclass

import numpy as np

from surefoot.disk.arrays import Floats as Floats

AXES = {"+x": (1, 0, 0), "-x": (-1, 0, 0), "+y": (0, 1, 0), "-y": (0, -1, 0), "+z": (0, 0, 1)}
LONGEST_CLIP = 199
CONTACTS = 4


@dataclass(frozen=True)
class Skeleton:
    name: str
    fps: float
    metres: float
    """The metres in one of the skeleton's units of length."""
    chains: tuple[tuple[int, ...], ...]
    rest: dict[str, tuple[int, ...]]
    """The joints whose bones point in each direction at rest."""
    facing: tuple[int, int, int, int]
    leg: tuple[int, int]
    contacts: tuple[int, int, int, int]
    contact_threshold: float

    @property
    def joints(self) -> int:
        return 1 + sum(map(len, self.rest.values()))

    @property
    def width(self) -> int:
        return 12 * self.joints - 1

    @property
    def bones(self) -> list[tuple[int, int]]:
        """Returns each bone as (parent, child), parents first."""
        return [bone for chain in self.chains for bone in itertools.pairwise(chain)]

    @property
    def rest_directions(self) -> Floats:
        directions = np.zeros((self.joints, 3))
        for axis, joints in self.rest.items():
            directions[list(joints)] = AXES[axis]
        return directions

    @property
    def groups(self) -> list[slice]:
        """Returns the columns of each group of features.

        They are the yaw rate, root velocity, root height, positions, rotations, velocities and
        contacts.
        """
        others = self.joints - 1
        ends = np.cumsum([0, 1, 2, 1, 3 * others, 6 * others, 3 * self.joints, CONTACTS]).tolist()
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    @property
    def positions(self) -> slice:
        return self.groups[3]

    @property
    def pose(self) -> slice:
        """Returns the columns of the root's height and the joints' positions and rotations."""
        return slice(self.groups[2].start, self.groups[4].stop)


HUMANML3D = Skeleton(
    name="HumanML3D",
    fps=20,
    metres=1,
    chains=(
        (0, 2, 5, 8, 11),
        (0, 1, 4, 7, 10),
        (0, 3, 6, 9, 12, 15),
        (9, 14, 17, 19, 21),
        (9, 13, 16, 18, 20),
    ),
    rest={
        "+x": (1, 13),
        "-x": (2, 14),
        "+y": (3, 6, 9, 12),
        "-y": (4, 5, 7, 8, 16, 17, 18, 19, 20, 21),
        "+z": (10, 11, 15),
    },
    facing=(2, 1, 17, 16),
    leg=(5, 8),
    contacts=(7, 10, 8, 11),
    contact_threshold=0.002,
)
KIT_ML = Skeleton(
    name="KIT-ML",
    fps=12.5,
    metres=0.001,
    chains=(
        (0, 11, 12, 13, 14, 15),
        (0, 16, 17, 18, 19, 20),
        (0, 1, 2, 3, 4),
        (3, 5, 6, 7),
        (3, 8, 9, 10),
    ),
    rest={
        "+x": (5, 11),
        "-x": (8, 16),
        "+y": (1, 2, 3, 4),
        "-y": (6, 7, 9, 10, 12, 13, 17, 18),
        "+z": (14, 15, 19, 20),
    },
    facing=(11, 16, 5, 8),
    leg=(17, 18),
    contacts=(19, 20, 14, 15),
    contact_threshold=0.05,
)
SKELETONS = {skeleton.name: skeleton for skeleton in (HUMANML3D, KIT_ML)}
BY_WIDTH = {skeleton.width: skeleton for skeleton in SKELETONS.values()}
"""The skeleton of features that state none: other programs' files, and those of release 0.1.0."""

BONE_METRES = np.array([
    0, .1031, .1099, .1316, .3936, .3902, .1432, .4324, .4256, .0574, .1434,
    .1494, .2194, .1375, .1434, .1030, .1316, .1230, .2568, .2631, .2660, .2699,
])  # fmt: skip
"""The bone lengths of HumanML3D's reference skeleton, by the joint at which each bone ends."""
MIRRORED = [0, 2, 1, 3, 5, 4, 6, 8, 7, 9, 11, 10, 12, 14, 13, 15, 17, 16, 19, 18, 21, 20]
