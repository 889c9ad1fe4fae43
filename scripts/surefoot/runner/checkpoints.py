"""Resume state. A file's name holds its step and its checksum, so damage shows."""

import logging
import shutil
from pathlib import Path
from typing import Any

import torch

from surefoot.artifacts.files import atomic, checksum, flush_to_disk
from surefoot.errors import UserError

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
KEPT = 2


class Checkpoints:
    def __init__(self, root: Path, name: str, key: str) -> None:
        """`key` stands for the settings and inputs: state is never resumed under others."""
        self.name, self.folder = name, root / f"{name}-{key[:16]}"

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.pt"))

    def newest(self) -> Path | None:
        return next(reversed(self._files()), None)

    def load(self) -> dict[str, Any] | None:
        for path in reversed(self._files()):
            if not path.stem.endswith(checksum(path)[:16]):
                log.warning("%s is damaged; going back to the checkpoint before it", path)
                continue
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
            if state["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer surefoot. Upgrade, or delete it.")
            return state
        return None

    def save(self, step: int, state: dict[str, Any]) -> None:
        unnamed = self.folder / "newest"
        # Through a Python file, a full disk raises OSError; torch may wrap it in its own error.
        with atomic(unnamed) as partial, partial.open("wb") as file:
            try:
                torch.save(state | {"format_version": FORMAT_VERSION}, file)
            except RuntimeError as error:
                raise (error.__context__ or error) from None
        flush_to_disk(unnamed)
        earlier = [path for path in self._files() if int(path.name.split("-")[1]) < step]
        saved = unnamed.rename(self.folder / f"step-{step:09}-{checksum(unnamed)[:16]}.pt")
        for path in set(self._files()) - {saved, *earlier[1 - KEPT :]}:
            path.unlink()

    def forget_other_settings(self) -> None:
        """Keeps the newest of them, so that a mistyped key does not cost a half-finished run."""
        others = set(self.folder.parent.glob(f"{self.name}-*")) - {self.folder}
        for folder in sorted(others, key=lambda folder: folder.stat().st_mtime)[:-1]:
            shutil.rmtree(folder)
