"""A motion's joints as the content of each kind of file."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from surefoot.animation.character import Character
from surefoot.animation.own_rig import on_own_rig, own_rig
from surefoot.animation.picture import as_gif
from surefoot.animation.retargeting import retarget
from surefoot.animation.smpl_parameters import as_smpl
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.files.body_models import model_files
from surefoot.files.scenes import is_scene
from surefoot.mocap.formats.bvh.parser import with_motion
from surefoot.mocap.formats.smpl.body_model import body_model
from surefoot.mocap.skeleton import HUMANML3D, Floats, Skeleton
from surefoot.use.inputs import naming
from surefoot.use.requests import SUFFIXES

USUAL, FOR_ANY_SKELETON = ("bvh", "npy", "gif"), ("npy", "gif")


def _smpl_body(location: str | None) -> tuple[Floats, str]:
    """Returns the rest joints and gender of the model that the add-on takes: neutral SMPL-X."""
    if not location:
        raise UserError("SMPL parameters need a body model. Name its .npz file with --body-model.")
    chosen = max(model_files(location), key=lambda each: (each.is_smplx, each.gender == "neutral"))
    return body_model(chosen.path).template, chosen.gender


class Formats:
    """Reads the rig and the body model at once, so that a fault shows before any motion is made."""

    def __init__(
        self, names: Sequence[str], skeleton: Skeleton, rig: Path | None, settings: CaptureSettings
    ) -> None:
        self.skeleton, possible = skeleton, SUFFIXES if skeleton == HUMANML3D else FOR_ANY_SKELETON
        self.names = names or [name for name in USUAL if name in possible]
        if skeleton != HUMANML3D and (rig or set(names) - set(possible)):
            asked = "--rig" if rig else f"--format {min(set(names) - set(possible))}"
            raise UserError(f"{asked} needs HumanML3D's 22 joints, and this model has KIT-ML's.")
        if rig and not {"bvh", "glb"} & set(self.names):
            raise UserError("Only bvh and glb take a rig. Add one to --format, or leave out --rig.")
        self.body = _smpl_body(settings.body_models) if "smpl" in names else None
        self.character = self.own = Character.of_rig(own_rig())
        self.stride = 1.0
        """How many metres the rig travels for each of the motion's, where its file has a unit."""
        if rig:
            with naming(rig):
                self.character = Character.read(rig, settings)
            self.stride = 1 / self.character.rig.to_our_size if is_scene(rig) else 1.0

    def files(self, joints: Floats, title: str) -> dict[str, bytes]:
        """Returns the content of each file, by its suffix."""
        character = self.character
        if character is not self.own:
            moved = retarget(joints, character.rig, keeps_path=True)
        elif {"bvh", "glb"} & set(self.names):
            moved = on_own_rig(joints)
        np.save(array := io.BytesIO(), joints.astype(np.float32))
        writers: dict[str, Callable[[], bytes]] = {
            "bvh": lambda: with_motion(character.rig.original, moved.values),
            "glb": lambda: character.as_glb(moved, title),
            "npy": array.getvalue,
            "gif": lambda: as_gif(joints, self.skeleton),
        }
        if body := self.body:
            writers["smpl"] = lambda: as_smpl(joints, *body)
        return {SUFFIXES[name]: writers[name]() for name in self.names}
