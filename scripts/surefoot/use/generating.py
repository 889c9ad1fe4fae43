"""The commands `generate`, which writes each motion in its formats, and `caption`."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from surefoot.disk import atomic, digest_of
from surefoot.errors import UserError
from surefoot.use import tables
from surefoot.use.formats import Formats
from surefoot.use.limits import USUAL_FRAMES
from surefoot.use.requests import Generation, Request
from surefoot.use.trained_model import Joints, TrainedModel, load_motion_model

LONGEST_NAME = 50


def _orders(
    model: TrainedModel, request: Generation, stride: float
) -> Iterator[tuple[str, Callable[..., Joints]]]:
    """Yields each motion's name, and a function that makes it from a seed and a guidance scale."""
    text, frames, encoding = request.text, request.frames, request.capture.encoding
    clips, path = [model.read(clip, **dict(request.capture)) for clip in request.clips], None
    if request.path:
        path = np.array(tables.read_path(request.path, encoding))
        path[:, :2] /= stride
    subject = " ".join([*(clip.stem for clip in request.clips), text or ""])
    if request.timeline:
        parts = tables.read_timeline(request.timeline, encoding)
        yield request.timeline.stem, partial(model.timeline, parts, path=path)
    elif request.prompts:
        for where, own, count, name in tables.read_prompts(request.prompts, encoding):
            count = frames if count is None else count
            try:
                model.check(own, count if path is None else None)
            except UserError as error:
                raise UserError(f"{where}: {error}") from error
            yield name or own, partial(model.generate, own, count, path=path)
    elif text and request.span:
        yield subject, partial(model.edit, clips[0], *request.span, text)
    elif len(clips) == 2:
        yield subject, partial(model.between, clips[0], clips[1], frames or USUAL_FRAMES, text=text)
    elif clips:
        yield subject, partial(model.extend, clips[0], frames or USUAL_FRAMES, text=text)
    elif text:
        yield subject, partial(model.generate, text, frames, path=path)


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
    model, made = load_motion_model(request.model, request.device), Counter[str]()
    formats = Formats(request.formats, model.skeleton, request.rig, request.capture)
    # All prompts are checked before the first motion is made.
    for subject, make in list(_orders(model, request, formats.stride)):
        name = _name_of(subject)
        # Each motion has its own noise, so it is the same whatever `count` is.
        for number in range(made[name], made[name] + request.count):
            joints = make(seed=(request.seed, number), guidance=request.guidance)
            end, files = f"_seed{request.seed}_{number}", formats.files(joints, name)
            for path, content in _free_paths(request.out / name, end, files).items():
                with atomic(path) as unfinished:
                    unfinished.write_bytes(content)
                print(path)
        made[name] += request.count


def caption(request: Request) -> None:
    model = load_motion_model(request.model, request.device)
    clips = [model.read(path, **dict(request.capture)) for path in request.clips]
    for path, clip in zip(request.clips, clips, strict=True):
        print(f"{path}\t{model.caption(clip)}" if len(clips) > 1 else model.caption(clip))
