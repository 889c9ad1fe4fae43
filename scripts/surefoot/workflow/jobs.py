"""One job of a step: its command, and what it asks for."""

import json
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from surefoot.artifacts import Artifact
from surefoot.config.defaults import first_defaults
from surefoot.graph import Node
from surefoot.graph.settings import counted
from surefoot.store.store import Store
from surefoot.workflow.job_spec import Resources
from surefoot.workflow.runtime import Runtime, scratch

UNREHEARSED_MINUTES, STARTING_MINUTES = 30, 10
COSTLESS = ("steps", "rate", "decay", "decay_method", "decay_share", "min_lr_ratio", "clip", "seed")
"""How the settings end that do not change the time of a step."""
SAFETY = 1.5  # A forecast leaves out the traffic between devices, and nodes differ.


def checksum_memory() -> Path:
    return scratch() / "checksums"


def as_argument(path: Path) -> str:
    """Keeps a command from taking a path for an option."""
    return str(path.absolute() if str(path).startswith("-") else path)


@dataclass(frozen=True, eq=False)
class PlannedJob:
    node: Node
    shard: int
    run: str
    """The first of the runs that share the job."""
    out: Path
    runtime: Runtime
    store: Store

    @property
    def title(self) -> str:
        shard = f"_{self.shard}_of_{self.node.shards}" if self.node.shards else ""
        return (f"{self.run}." if self.run else "") + self.node.name + shard

    @property
    def log(self) -> Path:
        return self.store.results / "logs" / "jobs" / f"{self.out.name}.log"

    @property
    def forecast(self) -> dict[str, float] | None:
        """Returns what the rehearsal found for a job of this rule, once it has run."""
        rehearsal = self.node.rehearsal
        if not (rehearsal and (rehearsed := self.store.find(rehearsal))):
            return None
        names = {each.rehearsed_with: each.name for each in rehearsal.rehearses}
        return dict(rehearsed.facts[names[self.node.rehearsed_with]])

    @property
    def earlier_forecast(self) -> dict[str, float] | None:
        """Returns what a rehearsal found for this job's model at other rates or another length."""
        rehearsal, own = self.node.rehearsal, counted(self.node.flat_settings)
        if not rehearsal:
            return None
        name = {e.rehearsed_with: e.name for e in rehearsal.rehearses}[self.node.rehearsed_with]
        for found in filter(
            None, map(Artifact.readable, self.store.root.glob(f"{rehearsal.rule}/[!.]*"))
        ):
            if name not in found.facts:
                continue
            theirs, cost = found.manifest.settings["plays"][name][1], dict(found.facts[name])
            differing = {key for key in {*own, *theirs} if own.get(key) != theirs.get(key)}
            if all(key.endswith(COSTLESS) for key in differing):
                for key in differing & {f"{each}.steps" for each in self.node.trainings.values()}:
                    steps = theirs.get(key, first_defaults()[key])
                    cost["seconds"] *= self.node.flat_settings[key] / max(1, steps)
                return cost
        return None

    @property
    def resources(self) -> Resources:
        minutes = UNREHEARSED_MINUTES if self.node.devices else self.node.minutes
        if self.runtime.placement.slurm and (forecast := self.forecast):
            minutes = STARTING_MINUTES + SAFETY * forecast["seconds"] / 60
        return self.runtime.resources(minutes, self.node.gb)

    @property
    def python(self) -> str:
        return shlex.join(map(str, self.runtime.start_of_command()))

    @property
    def command(self) -> list[str]:
        """Returns the command that runs the job without Snakemake, once in its container."""
        return shlex.split(f"{self.python} -m surefoot.steps {self.node.module} {self.options()}")

    def options(self, forced_by: str | None = None, named_by_rule: Collection[str] = ()) -> str:
        """Returns the arguments of the step's command, but for those that are `named_by_rule`.

        `forced_by` is the id of a run that has the job compute, whatever is stored.
        """
        node = self.node
        words: list[object] = [node.config.model_dump_json(), as_argument(self.out)]
        words += ["--name", node.name]
        words += [*self.runtime.options(), "--provenance-json", node.provenance.model_dump_json()]
        words += ["--sources-json", json.dumps([each.address for each in node.sources])]
        words += [f"--checksums={checksum_memory()}"]
        if forced_by:
            words += [f"--forced-by={forced_by}"]
        if node.trainings:
            words += [f"--machine.curves={self.store.results}/logs/tensorboard"]
        if locations := {files.setting: files.locations for files in node.users_files}:
            words += ["--locations-json", json.dumps(locations)]
        for option, value in self.store.arguments(node, self.shard).items():
            if option not in named_by_rule:
                words += [f"--{option}={v}" for v in (value if type(value) is list else [value])]
        return shlex.join(map(str, words))
