"""A motion's joints as the content of each kind of file."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.animation import loops, smpl_parameters
from surefoot.animation.character import Character
from surefoot.animation.own_rig import on_own_rig
from surefoot.animation.picture import as_gif
from surefoot.animation.retargeting import Posed, channels, posed, resampled
from surefoot.animation.rig import Rig
from surefoot.animation.travel import SWAY_SECONDS, Track, facing_of
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError, printable
from surefoot.files.body_models import model_files
from surefoot.files.scenes import is_scene
from surefoot.mocap.formats.bvh.parser import Bvh, with_motion
from surefoot.mocap.formats.smpl.body_model import body_model
from surefoot.mocap.skeleton import HUMANML3D, Floats, Skeleton
from surefoot.use.inputs import naming
from surefoot.use.requests import SUFFIXES, Writing

USUAL, FOR_ANY_SKELETON = ("bvh", "npy", "gif"), ("npy", "gif")
WITHOUT_ROOM = "bvh", "npy"
"""The formats whose record of what made them lies beside them, in a file that adds `.json`."""


def _smpl_body(location: str | None) -> tuple[Floats, str]:
    """Returns the rest joints and gender of the model that the add-on takes: neutral SMPL-X."""
    if not location:
        raise UserError("SMPL parameters need a body model. Name its .npz file with --body-model.")
    chosen = max(model_files(location), key=lambda each: (each.is_smplx, each.gender == "neutral"))
    return body_model(chosen.path).template, chosen.gender


@dataclass(frozen=True)
class Take:
    """A motion, how it is to be written, and what made it."""

    joints: Floats
    writing: Writing = field(default_factory=Writing)
    made_by: Mapping[str, Any] | None = None

    @cached_property
    def _travel(self) -> tuple[complex, complex] | None:
        return loops.travel_of(self.joints)

    def source(self, fps: float) -> tuple[Floats, float, slice]:
        """Returns the joints to work on, the rate to sample them at, and the samples to keep.

        A loop lies amid further cycles, and is stretched to a whole number of frames.
        """
        if not self._travel:
            return self.joints, fps, slice(None)
        (many, before), seconds = (
            loops.repeated(self.joints, self._travel),
            (len(self.joints) - 1) / HUMANML3D.fps,
        )
        frames = max(2, round(seconds * fps))
        return many, frames / seconds, slice(before * frames, (before + 1) * frames + 1)

    def track(self, hips: Floats, fps: float) -> Track:
        """Returns the travel under the hips [T, 3] of this motion, at any size and rate."""
        if self._travel:
            turned = facing_of(self.joints, 0.1)
            whole = np.round((turned[-1] - turned[0] - np.angle(self._travel[0])) / (2 * np.pi))
            return Track.even(hips, np.angle(self._travel[0]) + 2 * np.pi * whole)
        facing = facing_of(resampled(self.joints, fps), SWAY_SECONDS * fps)
        return Track.under(hips, facing, fps)

    def points(self, fps: float) -> Floats:
        """Returns the joints at that rate, for the formats that have no root bone."""
        joints = self.joints
        if fps != HUMANML3D.fps:
            many, rate, kept = self.source(fps)
            joints = resampled(many, rate)[kept]
        is_in_place = self.writing.root_motion == "none"
        return self.track(joints[:, 0], fps).taken_from(joints) if is_in_place else joints


class Formats:
    """Reads the rig and the body model at once, so that a fault shows before any motion is made."""

    def __init__(
        self,
        names: Sequence[str],
        skeleton: Skeleton,
        rig: Path | None,
        settings: CaptureSettings,
        writings: Sequence[Writing] = (),
    ) -> None:
        """`writings` are those of all takes that it will be given."""
        self.skeleton, possible = skeleton, SUFFIXES if skeleton == HUMANML3D else FOR_ANY_SKELETON
        self.names = names or [name for name in USUAL if name in possible]
        is_plain = all(each == Writing() for each in writings)
        if skeleton != HUMANML3D and (rig or set(names) - set(possible) or not is_plain):
            others = (f"--format {name}" for name in names if name not in possible)
            asked = "--rig" if rig else next(others, "--root-motion or --out-fps")
            raise UserError(f"{asked} needs HumanML3D's 22 joints, and this model has KIT-ML's.")
        if rig and not {"bvh", "glb"} & set(self.names):
            raise UserError("Only bvh and glb take a rig. Add one to --format, or leave out --rig.")
        if "smpl" in names and any(
            0 < (each.out_fps or 0) < smpl_parameters.FPS for each in writings
        ):
            raise UserError(
                f"Blender's add-on reads no SMPL file under {smpl_parameters.FPS} fps. Raise "
                "--out-fps."
            )
        self.body = _smpl_body(settings.body_models) if "smpl" in names else None
        self.rig, with_root = rig, any(each.root_motion == "root" for each in writings)
        self.stride = 1.0
        """How many metres the rig travels for each of the motion's, where its file has a unit."""
        if not rig:
            self.character = Character.of_rig(Rig.own(with_root=with_root))
            return
        with naming(rig):
            self.character = Character.read(rig, settings, with_root=with_root)
            if with_root and not self.character.rig.has_root:
                raise UserError(
                    "--root-motion root needs a bone above its hips with position and rotation "
                    "channels, as the hips need too. Add one, or choose pelvis or none"
                )
        self.stride = 1 / self.character.rig.to_our_size if is_scene(rig) else 1.0

    def _on_rig(self, take: Take) -> tuple[Bvh, dict[str, Any]]:
        """Returns the rig's channels, and what a record says of them."""
        character, rig, mode = self.character, self.character.rig, take.writing.root_motion
        fps = take.writing.out_fps or rig.reference.fps
        joints, rate, kept = take.source(fps)
        if self.rig:
            motion = character.on_the_floor(
                posed(joints, rig, rate, keeps_path=True), joints, rate
            ).cut(kept)
        else:
            motion = on_own_rig(joints, rig, rate).cut(kept)
        track, facts = take.track(motion.path, fps), dict[str, Any]({"fps": round(fps, 3)})
        if mode != "pelvis":
            turns: dict[int, Floats] = {
                joint: track.turns.mT @ each for joint, each in motion.turns.items()
            }
            motion = Posed(turns, track.taken_from(motion.path[:, None])[:, 0])
        if kept.start:
            way = np.linalg.norm(character.to_scene[0]) * (track.shifts[-1] - track.shifts[0])
            facts["cycle"] = {
                "seconds": round((len(track.places) - 1) / fps, 6),
                "metres": (way.round(4) + 0).tolist(),
                "degrees": round(float(np.degrees(track.angles[-1])), 2) + 0,
            }
        moved = channels(motion, rig, (track.turns, track.shifts) if mode == "root" else None)
        return replace(moved, fps=fps), facts

    def _record(self, take: Take, facts: Mapping[str, Any]) -> dict[str, Any]:
        return {**(take.made_by or {}), "root_motion": take.writing.root_motion, **facts}

    def _rigs_record(self, take: Take, facts: Mapping[str, Any]) -> dict[str, Any]:
        return self._record(take, {"rig": self.rig and printable(self.rig.name), **facts})

    def together(self, takes: Mapping[str, Take]) -> bytes:
        """Returns a GLB file with each take as an animation of that name."""
        made = {name: self._on_rig(take) for name, take in takes.items()}
        extras = {
            name: {"surefoot": self._rigs_record(takes[name], facts)}
            for name, (_, facts) in made.items()
        }
        return self.character.as_glb({name: moved for name, (moved, _) in made.items()}, extras)

    def _file(self, name: str, take: Take, title: str) -> tuple[bytes, dict[str, Any]]:
        wanted = take.writing.out_fps
        if name == "glb":
            return self.together({title: take}), {}
        if name == "bvh":
            moved, facts = self._on_rig(take)
            return with_motion(
                self.character.rig.original, moved.values, wanted
            ), self._rigs_record(take, facts)
        fps = (
            self.skeleton.fps
            if name == "gif"
            else wanted or (smpl_parameters.FPS if name == "smpl" else self.skeleton.fps)
        )
        joints = take.points(fps) if self.skeleton == HUMANML3D else take.joints
        record = self._record(take, {"fps": fps})
        if name == "gif":
            return as_gif(joints, self.skeleton, comment=json.dumps(record)), record
        if name == "smpl" and self.body:
            return smpl_parameters.as_smpl(
                joints, *self.body, fps, surefoot=json.dumps(record)
            ), record
        np.save(array := io.BytesIO(), joints.astype(np.float32))
        return array.getvalue(), record

    def files(self, take: Take, title: str) -> dict[str, bytes]:
        """Returns the content of each file, by its suffix."""
        files = {}
        for name in self.names:
            files[SUFFIXES[name]], record = self._file(name, take, title)
            if name in WITHOUT_ROOM:
                files[f"{SUFFIXES[name]}.json"] = f"{json.dumps(record, indent=1)}\n".encode()
        return files
