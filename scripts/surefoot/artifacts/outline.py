"""`outline.json`: the steps that a run is to take, so that a report can tell which are done."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surefoot.artifacts.manifest import Artifact, Provenance, StepConfig
from surefoot.disk import atomic
from surefoot.disk.self_checksums import write_checked_json
from surefoot.errors import UserError, require_known_format
from surefoot.wording.credits import Credit

OUTLINE = "outline.json"
FORMAT_VERSION = 2
UNKNOWN_IMAGE = "unknown"
"""What stands for the image in the outlines of releases that recorded none."""


class Step(BaseModel):
    """A planned step. Its paths start at the outline's folder, with `*` for a shard's number."""

    model_config = ConfigDict(serialize_by_alias=True)

    artifact: str
    config: StepConfig = Field(alias="recipe")
    provenance: Provenance | None = None
    """The step's key and its sources. Version 1 of the outline has none."""
    reads: list[str]
    waits_for: list[str]
    public: dict[str, str] = {}
    """The part of the artifact that each public path shows."""
    trains: bool = False
    image: str | None = UNKNOWN_IMAGE
    """The image in which the step would run today; None is no container."""

    @property
    def is_sharded(self) -> bool:
        return "*" in self.artifact

    def other_image(self, made: Artifact) -> str | None:
        """Names the image that an artifact was made in, if that is not today's."""
        if self.image in (UNKNOWN_IMAGE, made.manifest.image):
            return None
        return made.manifest.image or "no container"


class Outline(BaseModel):
    format_version: int = FORMAT_VERSION
    run: str
    settings: dict[str, Any]
    steps: dict[str, Step]
    reported: dict[str, str]
    """The folders of the reported artifacts, by the names that the report knows."""
    report: str | None = None
    """The folder of the report in the store."""
    edited_code: str | None = None
    """The digest of the code that the steps would run today, if that is no release."""
    credits: list[Credit] = []

    def write(self, folder: Path) -> None:
        with atomic(folder / OUTLINE) as partial:
            write_checked_json(partial, self.model_dump(mode="json"))

    @classmethod
    def of(cls, folder: Path) -> Self:
        path = folder / OUTLINE
        if not path.is_file():
            raise UserError(
                f"{folder} has no {OUTLINE}. Name a `results` folder in which the workflow has "
                "started, or one under its `runs`."
            )
        try:
            outline = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise UserError(
                f"{path} is damaged. The workflow writes it whenever it runs."
            ) from error
        require_known_format(path, outline.format_version, FORMAT_VERSION)
        return outline

    @classmethod
    def readable(cls, folder: Path) -> Self | None:
        try:
            return cls.of(folder)
        except UserError:
            return None

    def stored(self, folder: Path) -> dict[str, Artifact]:
        """Returns what lies at each step's place, current or not. One shard stands for all."""
        found = {
            name: next(filter(None, map(Artifact.readable, matching(folder, step.artifact))), None)
            for name, step in self.steps.items()
        }
        return {name: each for name, each in found.items() if each}

    def sources(self, name: str) -> list[str]:
        """Names the steps that a step is made from. Their inputs stand for those with shards."""
        reads = self.steps[name].reads
        found = (self.sources(each) if self.steps[each].is_sharded else [each] for each in reads)
        return list(dict.fromkeys(each for names in found for each in names))

    def changed_inputs(self, name: str, stored: Mapping[str, Artifact]) -> list[str]:
        """Names the steps whose results have been replaced since this step read them."""
        made = {each: self.steps[each].provenance for each in self.sources(name)}
        names = {step.address: each for each, step in made.items() if step}
        changed = stored[name].changed_inputs(lambda address: stored.get(names.get(address, "")))
        return [names[address] for address in changed]

    def finished(self, folder: Path) -> dict[str, Artifact]:
        """Returns the finished steps' artifacts.

        Those of earlier settings or inputs do not count, nor those whose inputs are unfinished.
        """
        stored, done, removed = self.stored(folder), dict[str, Artifact](), set[str]()
        for name in self._in_order():
            step, found = self.steps[name], stored.get(name)
            if step.provenance:
                has_inputs = done.keys() >= set(self.sources(name))
                if found and has_inputs and not self.changed_inputs(name, stored):
                    done[name] = found
            elif set(step.reads) - done.keys() - removed:
                continue
            elif not found and step.is_sharded:
                removed.add(name)  # Another number of cores does that, and redoes nothing.
            elif found and found.manifest.was_made_by(step.config):
                inputs = found.manifest.inputs
                read = (done[n] for n in step.reads if not self.steps[n].is_sharded)
                if all(a.manifest.kind not in inputs or a.digest in inputs.values() for a in read):
                    done[name] = found
        return done

    def pending(self, finished: Iterable[str]) -> list[str]:
        """Names the steps still to run.

        Shards and rehearsals count only if such a step needs them.
        """
        pending = self.steps.keys() - set(finished)
        aids = {name for step in self.steps.values() for name in step.waits_for}
        aids |= {name for name, step in self.steps.items() if step.is_sharded}
        needed, latest_first = pending - aids, reversed(self._in_order())
        for name in filter(needed.__contains__, latest_first):
            needed |= pending & {*self.steps[name].reads, *self.steps[name].waits_for}
        return [name for name in self.steps if name in needed]

    def _in_order(self) -> list[str]:
        needs = {name: step.reads for name, step in self.steps.items()}
        return list(TopologicalSorter(needs).static_order())


def of_other_code(made: Mapping[str, Artifact], edited_code: str | None) -> Iterator[str]:
    """Says which results come from edited code, and which not from the study's edited copy."""
    groups = defaultdict(list)
    for name, each in made.items():
        code, revision = each.manifest.code or "", each.manifest.revision
        if each.manifest.is_release is False:
            groups[f"Made by edited code ({code[:12]}), which is no release"].append(name)
        elif edited_code:
            groups[f"Made by release {revision}, and not by this study's edited code"].append(name)
    yield from (f"{words}: {', '.join(names)}." for words, names in groups.items())


def matching(folder: Path, pattern: str) -> list[Path]:
    path = folder / pattern
    return sorted(path.parent.glob(path.name)) if "*" in path.name else [path]
