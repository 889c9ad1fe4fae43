"""What a command hands to the locked environment."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from surefoot.config.dataset import CaptureSettings


class Request(BaseModel):
    model: Path
    clips: list[Path]
    capture: CaptureSettings


class Generation(Request):
    """From `text`; or else after one clip, or between two."""

    text: str | None
    frames: int
    count: int
    seed: int
    guidance: float | None
    rig: Path | None
    out: Path


REQUESTS: dict[str, Callable[..., Request]] = {"caption": Request, "generate": Generation}
