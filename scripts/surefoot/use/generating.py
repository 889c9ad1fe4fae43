"""Writes each generated motion in the formats that are asked for."""

import itertools
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefoot.artifacts.files import atomic, digest_of
from surefoot.errors import UserError
from surefoot.mocap.features import recover_joints
from surefoot.mocap.skeleton import Floats
from surefoot.motion_lm.extending import bridged, continued
from surefoot.motion_lm.model import MotionModel
from surefoot.use.formats import Formats
from surefoot.use.inputs import open_model, read_clip
from surefoot.use.requests import Generation

USES = "motion", "prediction", "inbetween"
"""By the number of clips given."""
LONGEST_NAME = 50


def _features(model: MotionModel, request: Generation, clips: list[Floats], number: int) -> Floats:
    """Each motion has its own noise, so it is the same whatever `count` is."""
    rng = np.random.default_rng([request.seed, number])
    if request.text:
        return model.generate([request.text], [request.frames], rng)[0]
    if len(clips) == 1:
        return continued(model, clips[0], request.frames, rng)
    return bridged(model, clips[0], clips[1], request.frames, rng)


def _name_of(subject: str) -> str:
    """A name that is cut short ends in a digest of the whole, so that no two are the same."""
    name = "-".join(re.findall(r"\w+", subject.lower())) or "motion"
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}-{digest_of(name)[:6]}"


def _free_paths(start: Path, end: str, files: dict[str, bytes]) -> dict[Path, bytes]:
    """Numbers the name until no file with other content has it."""
    names = itertools.chain([start], (f"{start}-{number}" for number in itertools.count(2)))
    choices = ({Path(f"{name}{end}.{kind}"): new for kind, new in files.items()} for name in names)
    return next(
        paths
        for paths in choices
        if all(
            not os.path.lexists(path) or (path.is_file() and path.read_bytes() == new)
            for path, new in paths.items()
        )
    )


def generate(request: Generation) -> None:
    model = open_model(request.model, USES[len(request.clips)])
    if request.guidance:
        model = replace(model, usage=replace(model.usage, guidance=request.guidance))
    formats = Formats(request.formats, model.skeleton, request.rig, request.capture)
    clips = [read_clip(path, request.capture, model.skeleton) for path in request.clips]
    start = request.out / _name_of(request.text or " ".join(path.stem for path in request.clips))
    for number in range(request.count):
        joints = recover_joints(_features(model, request, clips, number), model.skeleton)
        if not np.isfinite(joints).all():
            raise UserError("The model gave a motion that is not finite. Lower --guidance.")
        files = formats.files(joints, start.name)
        for path, content in _free_paths(start, f"_seed{request.seed}_{number}", files).items():
            with atomic(path) as partial:
                partial.write_bytes(content)
            print(path)
