"""A run's folder as the pages see it: what is planned, and what of that is done."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from surefoot.artifacts.files import read_json
from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.outline import Outline, matching
from surefoot.artifacts.progress import duration, size
from surefoot.artifacts.state import read_state


class Cost(NamedTuple):
    job: str
    time: str
    memory: str


@dataclass(frozen=True)
class Results:
    folder: Path
    outline: Outline
    steps: dict[str, Artifact]
    """The finished ones."""
    made: dict[str, Artifact]
    """Those of them that are reported, and what the user brought."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        outline = Outline.of(folder)
        steps = outline.finished(folder)
        makers = {step.artifact: name for name, step in outline.steps.items()}
        found = {
            name: steps.get(makers[path]) if path in makers else Artifact.find(folder / path)
            for name, path in outline.reported.items()
        }
        return cls(folder, outline, steps, {name: each for name, each in found.items() if each})

    @property
    def facts(self) -> dict[str, dict[str, Any]]:
        return {name: artifact.facts for name, artifact in self.made.items()}

    @property
    def pending(self) -> list[str]:
        return self.outline.pending(self.steps)

    @property
    def notices(self) -> list[str]:
        return [notice for each in self.made.values() for notice in each.manifest.notices]

    def file(self, artifact: str, name: str) -> Path | None:
        found = self.made.get(artifact)
        return found.file(name) if found and name in found.manifest.checksums else None

    @property
    def histories(self) -> dict[str, dict[str, Any]]:
        """Of the models that took a step."""
        files = {name: self.file(name, "history.json") for name in self.made}
        read = {name: read_json(path) for name, path in files.items() if path}
        return {name: history for name, history in read.items() if history["losses"]}

    @property
    def leaks(self) -> dict[str, dict[str, int]]:
        """For each held-out split of the dataset, how many clips share what with training clips."""
        leaks: dict[str, dict[str, int]] = {}
        for name, count in self.made["dataset"].manifest.figures.items():
            split, kind = name.split("_")
            leaks.setdefault(split, {})[kind] = int(count)
        return leaks

    @property
    def rejected(self) -> list[list[str]]:
        if not (path := self.file("dataset", "rejected.tsv")):
            return []
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file, delimiter="\t"))[1:]

    def costs(self) -> Iterator[Cost]:
        """As each job recorded it, so a resumed trainer counts its last part."""
        for name in filter(self.steps.__contains__, self.outline.steps):
            step = self.outline.steps[name]
            for number, out in enumerate(matching(self.folder, step.artifact)):
                if (state := read_state(out)) and state.peak_memory:
                    job = f"{name}_{number}" if step.is_sharded else name
                    yield Cost(
                        job, duration(state.updated - state.started), size(state.peak_memory)
                    )
