"""A run's folder as the pages see it: what is planned, and what of that is done."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from surefoot.artifacts import Artifact
from surefoot.artifacts.outline import Outline, matching, of_other_code
from surefoot.artifacts.state import read_state
from surefoot.disk import read_json
from surefoot.store.store import FILES, Store


def flat(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields settings by their dotted names, as text."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from flat(inner, f"{key}.{name}".lstrip("."))
    elif value is not None:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Cost(NamedTuple):
    job: str
    seconds: float
    peak_bytes: int
    hardware: str | None


@dataclass(frozen=True)
class Results:
    folder: Path
    outline: Outline
    steps: dict[str, Artifact]
    """The artifacts of the finished steps."""
    made: dict[str, Artifact]
    """The finished artifacts that the report shows, with those that the user brought."""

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

    @property
    def other_images(self) -> dict[str, list[str]]:
        """Names the results that were made in another image than today's, by that image."""
        found: dict[str, list[str]] = {}
        for name in filter(self.steps.__contains__, self.outline.reported):
            if image := self.outline.steps[name].other_image(self.steps[name]):
                found.setdefault(image, []).append(name)
        return found

    @property
    def other_code(self) -> list[str]:
        return list(of_other_code(self.made, self.outline.edited_code))

    @property
    def is_packed(self) -> bool:
        return {each.manifest.packed is None for each in self.steps.values()} == {False}

    def file(self, artifact: str, name: str) -> Path | None:
        found = self.made.get(artifact)
        return found.file(name) if found and name in found.manifest.files else None

    @property
    def users_files(self) -> dict[tuple[str, str], dict[str, str]]:
        """Returns each file's SHA-256 by its name, under the setting and the digest of all."""
        store = Store(self.folder / "../.." if self.outline.run else self.folder)
        made = filter(None, (step.provenance for step in self.outline.steps.values()))
        return {
            (setting, key): (store.read(f"{FILES}/{key}") or {}).get("checksums", {})
            for each in made
            for setting, key in each.files.items()
        }

    def history(self, name: str) -> dict[str, Any]:
        path = self.file(name, "history.json")
        return read_json(path) if path else {"losses": [], "validations": []}

    def training_steps(self, name: str) -> int:
        return int(max((step for step, _ in self.history(name)["validations"]), default=0))

    @property
    def histories(self) -> dict[str, dict[str, Any]]:
        """Returns the training history of each model that took a step."""
        return {name: found for name in self.made if (found := self.history(name))["losses"]}

    @property
    def leaks(self) -> dict[str, dict[str, int]]:
        """Counts the clips of each held-out split that share something with training clips."""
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
        """Yields each job's time and memory. A trainer that resumed counts its last part."""
        for name in filter(self.steps.__contains__, self.outline.steps):
            step = self.outline.steps[name]
            for number, out in enumerate(matching(self.folder, step.artifact)):
                if (state := read_state(out)) and state.peak_memory:
                    job = f"{name}_{number}" if step.is_sharded else name
                    seconds = state.updated - state.started
                    yield Cost(job, seconds, state.peak_memory, state.gpu or state.processor)
