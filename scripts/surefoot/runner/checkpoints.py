"""Resume state. A file's name holds its step and its checksum, so damage shows."""

import logging
from pathlib import Path
from typing import Any

import torch

from surefoot.artifacts import Job
from surefoot.artifacts.resuming import (
    KEPT,
    inputs_suffix,
    stable_checkpoints,
    stable_folder_name,
    training_step_of,
)
from surefoot.disk import atomic, checksum, flush_to_disk
from surefoot.errors import require_known_format

log = logging.getLogger(__name__)
FORMAT_VERSION = 3
"""Version 2 lacks the precision, and version 1 also the skipped steps, of which it had none."""


class Checkpoints:
    def __init__(self, job: Job, name: str, decay_start: int = 0) -> None:
        """The folders' names stand for the settings and inputs, so state resumes under no others.

        Up to `decay_start`, all trainings with one stable key are the same, and share state.
        """
        root, digests = job.resume_folder, job.input_digests
        suffix = "" if digests is None else inputs_suffix(digests.values())
        stable_key = job.provenance.stable_keys.get(name) if job.provenance else None
        self.folder = root / f"{name}-{job.key[:16]}{suffix}"
        self.stable = root / (stable_folder_name(name, stable_key) + suffix) if stable_key else None
        self.decay_start, self.is_forced = decay_start if stable_key else -1, job.is_forced

    def _files(self) -> list[Path]:
        own = sorted(self.folder.glob("step-*.pt"))
        if not self.stable:
            return own
        root, name = self.stable.parent, self.stable.name
        return [*stable_checkpoints(root, name, self.decay_start, own_only=self.is_forced), *own]

    def newest(self) -> Path | None:
        return next(reversed(self._files()), None)

    def load(self) -> dict[str, Any] | None:
        for path in reversed(self._files()):
            try:
                if not path.stem.endswith(checksum(path)[:16]):
                    log.warning("%s is damaged; going back to the checkpoint before it", path)
                    continue
                state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
            except FileNotFoundError:  # It was a running job's, which has saved a newer one.
                continue
            require_known_format(path, state["format_version"], FORMAT_VERSION)
            return state
        return None

    def save(self, step: int, state: dict[str, Any]) -> None:
        folder = self.stable if self.stable and step <= self.decay_start else self.folder
        unnamed = folder / "newest"
        # Through a Python file, a full disk raises OSError; torch may wrap it in its own error.
        with atomic(unnamed) as partial, partial.open("wb") as file:
            try:
                torch.save(state | {"format_version": FORMAT_VERSION}, file)
            except RuntimeError as error:
                raise (error.__context__ or error) from None
        flush_to_disk(unnamed)
        before = sorted(folder.glob("step-*.pt"))
        earlier = [path for path in before if training_step_of(path) < step]
        saved = unnamed.rename(folder / f"step-{step:09}-{checksum(unnamed)[:16]}.pt")
        for path in set(before) - {saved, *earlier[1 - KEPT :]}:
            path.unlink()
