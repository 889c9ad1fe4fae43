"""Prints a line for each clip."""

import itertools

import numpy as np

from surefoot.mocap.skeleton import LONGEST_CLIP
from surefoot.use.inputs import open_model, read_clip
from surefoot.use.requests import Request


def caption(request: Request) -> None:
    model = open_model(request.model, "caption")
    clips = [read_clip(path, request.capture, model.skeleton) for path in request.clips]
    for path, clip in zip(request.clips, clips, strict=True):
        pieces = np.array_split(clip, -(-len(clip) // LONGEST_CLIP))
        said = "; then ".join(text for text, _ in itertools.groupby(model.caption(pieces)))
        print(f"{path}\t{said}" if len(clips) > 1 else said)
