"""HumanML3D's clips, cut from AMASS and HumanAct12 as its notebooks cut them.

The captions were written for these very clips, so nothing is mended. In particular, a take is
thinned by a whole number of frames, even where that plays it too slowly.
"""

import io
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np

from surefoot.config.sections.dataset import HumanMl3dSettings
from surefoot.errors import UserError
from surefoot.files.humanml3d import (
    HUMANACT12,
    RESTORE,
    SAMPLE,
    IndexRow,
    Repository,
    TakeName,
    amass_files,
    body_model_files,
)
from surefoot.mocap import features
from surefoot.mocap.dataset.verification import read_array
from surefoot.mocap.formats.smpl.body_model import body_model
from surefoot.mocap.formats.smpl.take import SmplTake
from surefoot.mocap.importing.clips import Clip, Imported
from surefoot.mocap.skeleton import BONE_METRES, CONTACTS, HUMANML3D, Floats

LEADING_FRAMES = {
    "Eyes_Japan_Dataset": 60,
    "MPI_HDM05": 60,
    "TotalCapture": 20,
    "MPI_Limits": 20,
    "Transitions_mocap": 10,
}
"""The frames at 20 fps that these subsets' takes lose before the index counts."""
TOLERANCE, MOST_OTHER_CONTACTS = 1e-3, 0.01
"""The notebooks compute in float32, which can also tip a foot's speed over its threshold."""


def _sample_of(repository: Repository) -> Floats | None:
    if not repository.sample.is_file():
        return None
    sample = read_array(repository.sample).astype(np.float64)
    if not (sample.shape[1:] == (HUMANML3D.width,) and len(sample) and np.isfinite(sample).all()):
        raise UserError(f"{repository.sample} holds no features of a clip. {RESTORE}.")
    return sample


class Benchmark:
    def __init__(self, settings: HumanMl3dSettings) -> None:
        self.repository = Repository(str(settings.repository))
        self.files = amass_files(str(settings.amass), self.repository)
        self.models = body_model_files(str(settings.body_models))
        self.sample = _sample_of(self.repository)

    @cached_property
    def bone_lengths(self) -> Floats:
        """Returns the bone lengths of the repository's sample, which all clips share."""
        if self.sample is None:
            return BONE_METRES
        joints, lengths = features.recover_joints(self.sample, HUMANML3D), np.zeros(22)
        for parent, child in HUMANML3D.bones:
            lengths[child] = np.linalg.norm(joints[:, child] - joints[:, parent], axis=1).mean()
        return lengths

    def _humanact12_joints(self, take: TakeName) -> Floats:
        (content,) = self.repository.humanact12.read([PurePosixPath(take.name).name])
        try:
            joints = np.lib.format.read_array(io.BytesIO(content)).astype(np.float64)
        except (ValueError, TypeError) as error:
            raise UserError("it is not a NumPy array of numbers") from error
        if joints.shape[1:] != (24, 3):
            raise UserError(f"its shape is {list(joints.shape)}, and not [frames, 24, 3]")
        return joints[:, :22]

    def _amass_joints(self, take: TakeName) -> Floats:
        parameters = SmplTake.read(self.files[take])
        if not (every := int((parameters.fps or 0) / HUMANML3D.fps)):
            raise UserError(f"it states no rate of {HUMANML3D.fps} fps or more")
        model = body_model(self.models["male" if parameters.gender == "male" else "female"])
        joints = parameters.joints(model, every)[LEADING_FRAMES.get(take.subset, 0) :]
        return np.asarray(joints[..., [0, 2, 1]] * (-1, 1, 1))

    def _joints(self, take: TakeName) -> Floats:
        """Returns joints [frames, 22, 3] with Y up. A take that cannot be read stops the build."""
        try:
            return (self._amass_joints if take in self.files else self._humanact12_joints)(take)
        except UserError as error:
            file = self.files.get(take) or f"{take} in {self.repository.humanact12.place}"
            raise UserError(f"{file} cannot be read: {error}. Download it again.") from error

    def _features(self, joints: Floats) -> Floats:
        if len(joints) < 2:
            raise UserError(f"its range holds {len(joints)} frame(s) of its take")
        if not np.isfinite(joints).all():
            raise UserError("its joints are not finite")
        retargeted = features.retarget(joints, HUMANML3D, self.bone_lengths)
        return features.extract(features.canonical(retargeted, HUMANML3D), HUMANML3D)

    def import_take(self, take: TakeName, rows: list[IndexRow]) -> tuple[Imported, list[Floats]]:
        """Returns the clips of these rows, each before its mirror image."""
        joints, is_whole = self._joints(take), take.subset == HUMANACT12
        result = Imported(str(take), 0, rig=take.subset, up="y" if is_whole else "z")
        arrays: list[Floats] = []
        for name, start, end in rows:
            cut = joints if is_whole else joints[start:end]
            try:
                arrays += [self._features(each) for each in (cut, features.mirror(cut))]
            except UserError as error:
                result.rejected.append((name, f"it has no features: {error}"))
                continue
            clip = Clip(name, [], len(cut) - 1, start)
            result.clips += [clip, replace(clip, id=f"M{name}", is_mirror=True)]
        return result, arrays

    def check_sample(self) -> float | None:
        """Builds the one clip that the repository has, and returns how far ours is from it.

        Returns None if the repository or its index lacks that clip.
        """
        takes = self.repository.takes.items()
        found = [(take, row) for take, rows in takes for row in rows if row.id == SAMPLE]
        if self.sample is None or not found:
            return None
        ((take, row),) = found
        _, built = self.import_take(take, [row])
        if (frames := len(built[0]) if built else 0) != len(self.sample):
            fault = f"it has {frames} frames, and theirs has {len(self.sample)}"
        else:
            apart, contacts = np.split(np.abs(built[0] - self.sample), [-CONTACTS], axis=1)
            if apart.max() <= TOLERANCE and contacts.mean() <= MOST_OTHER_CONTACTS:
                return float(apart.max())
            fault = (
                f"its features differ by up to {apart.max():.2g}, where {TOLERANCE} is allowed, "
                f"and so do {contacts.mean():.0%} of its foot contacts"
            )
        raise UserError(
            f"Clip {SAMPLE}, built from {self.files.get(take, take)}, is not the repository's "
            f"{self.repository.sample}: {fault}. Check that AMASS is the SMPL+H G download, that "
            f"{' and '.join(map(str, self.models.values()))} are the Extended SMPL+H model, and "
            "with `git status` that the repository's notebooks have not overwritten their clip."
        )
