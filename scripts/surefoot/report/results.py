"""A run's folder as the pages see it: what is planned, and what of that is done."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from surefoot.artifacts.files import read_json
from surefoot.artifacts.manifest import Artifact
from surefoot.artifacts.outline import Outline, matching
from surefoot.artifacts.state import read_state
from surefoot.config.keys import lookup

DATA_KEYS = {
    "Text": "xlnet.corpus.files",
    "Held-out text": "xlnet.corpus.held_out_files",
    "Records": "xlnet.records.path",
    "Labelled table": "xlnet.finetune.table",
    "Validation table": "xlnet.finetune.val_table",
    "Test table": "xlnet.finetune.test_table",
    "Motion dataset": "motion.dataset.path",
    "AMASS, for HumanML3D": "motion.dataset.humanml3d.amass",
}


class Cost(NamedTuple):
    job: str
    seconds: float
    peak_bytes: int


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

    def file(self, artifact: str, name: str) -> Path | None:
        found = self.made.get(artifact)
        return found.file(name) if found and name in found.manifest.checksums else None

    @property
    def data_sources(self) -> dict[str, list[str]]:
        """Returns the files and folders that the config names as data, by their kind."""
        settings = self.outline.settings
        found = {kind: lookup(settings, key) or [] for kind, key in DATA_KEYS.items()}
        sources = lookup(settings, "motion.dataset.sources") or []
        found["Captures"] = [source["path"] for source in sources]
        found["Captions"] = [source["captions"] for source in sources]
        for kind, step in (("Text", "demo_text"), ("Captures", "demo_mocap")):
            if step in self.outline.steps:
                found[kind] = "Made up by surefoot, for the demo"
        return {k: [each] if isinstance(each, str) else each for k, each in found.items() if each}

    @property
    def histories(self) -> dict[str, dict[str, Any]]:
        """Returns the training history of each model that took a step."""
        files = {name: self.file(name, "history.json") for name in self.made}
        read = {name: read_json(path) for name, path in files.items() if path}
        return {name: history for name, history in read.items() if history["losses"]}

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
                    yield Cost(job, state.updated - state.started, state.peak_memory)
