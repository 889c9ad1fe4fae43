"""Prints a line for each clip."""

from surefoot.use.requests import Request
from surefoot.use.trained_model import load_motion_model


def caption(request: Request) -> None:
    model = load_motion_model(request.model, request.device)
    clips = [model.read(path, **dict(request.capture)) for path in request.clips]
    for path, clip in zip(request.clips, clips, strict=True):
        print(f"{path}\t{model.caption(clip)}" if len(clips) > 1 else model.caption(clip))
