"""What a trainer found when it replayed the first steps of a packed training."""

from pathlib import Path

from pydantic import BaseModel

from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import HardwareUsed


class Replayed(BaseModel):
    losses: list[tuple[int, float, float]]
    """For points of the training curve: the step, the packed loss, and the loss here."""
    hardware: HardwareUsed


def note_replay(job: Job, training: str, replayed: Replayed) -> None:
    path = job.scratch / f".{job.out.name}.{training}.replay.json"
    path.write_text(replayed.model_dump_json(), encoding="utf-8")


def replays_of(out: Path) -> list[Replayed]:
    paths = sorted(out.parent.glob(f".{out.name}.*.replay.json"))
    return [Replayed.model_validate_json(path.read_bytes()) for path in paths]
