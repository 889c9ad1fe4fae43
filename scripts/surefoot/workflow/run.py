"""Answers the rules' questions for one run of Snakemake.

The DAG holds only what is still to do. A current artifact enters it as a plain file that no rule
makes, so neither a date nor Snakemake's own records can have it deleted or made again. Any other
enters it as a mark that has this run's id in its name, so that no earlier run can have left it.
"""

import atexit
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from surefoot.artifacts.files import files_under
from surefoot.artifacts.manifest import DONE, MANIFEST, Artifact
from surefoot.artifacts.progress import size
from surefoot.artifacts.resuming import resume_folder_of
from surefoot.errors import DamagedError, UserError, explained
from surefoot.graph.declaring import TARGETS
from surefoot.graph.node import Node, with_ancestors
from surefoot.store.currency import Currency, Need
from surefoot.store.mending import Damage
from surefoot.store.public import is_shown, show
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import HOST
from surefoot.workflow.screen import Screen, say
from surefoot.workflow.start import set_environment, start

RUN_ID = "SUREFOOT_RUN_ID"
FILES_TO_ASK_FOR = (MANIFEST, "spiece.model", "corpus_info.json", "model.safetensors", "finest.tar")
"""The files of a public folder that may be targets. Other names are left to a user's own rules."""
Mode = Literal["run", "dry run", "inspect", "job"]
"""`inspect` is for `--dag` and the like, and `job` for a Snakemake that runs another's job."""


@dataclass(frozen=True)
class Forced:
    """What Snakemake's command line asks to have run again."""

    everything: bool
    names: Collection[str]
    """Rules, by the names that the user's workflow gives them, and files."""
    rule_name: Callable[[str], str]
    """Gives that name for one of our rules, as a workflow may rename a module's."""


class Run:
    def __init__(
        self,
        plan: Plan,
        screen: Screen,
        overrides: dict[str, Any],
        mode: Callable[[], Mode],
        forced: Callable[[], Forced],
        *,
        snakemake_uses_apptainer: bool,
    ) -> None:
        self.plan, self.screen, self.overrides, self.store = plan, screen, overrides, plan.store
        self._mode, self._uses_apptainer = mode, snakemake_uses_apptainer
        if mode() != "job":
            os.environ[RUN_ID] = uuid.uuid4().hex[:8]
        self.id, self._forced = os.environ[RUN_ID], forced
        self.marks = plan.results / "work" / "marks" / self.id
        """The outputs of the rules that store nothing. No later run can take them for its own."""
        self.done = f"{DONE}-{self.id}"
        """The name of the mark in an artifact that this run has made, or found to hold."""
        self.currency = screen.currency = Currency(self.store, self._is_forced, self._mend)

    @cached_property
    def mode(self) -> Mode:
        """Returns the mode, and on first use starts the run: modules get no `onstart`."""
        mode = self._mode()
        with explained():
            if mode in ("run", "dry run"):
                set_environment(self.plan, snakemake_uses_apptainer=self._uses_apptainer)
                self.plan.check_results()
            if mode == "run":
                atexit.register((held := ExitStack()).close)
                start(self.plan, self.overrides, held)
                held.callback(shutil.rmtree, self.marks.parent, ignore_errors=True)
                held.callback(self._remove_marks)
                held.callback(self.screen.close_run)
                self.screen.open_run()
            elif repeated := self.plan.foresee():
                names = ", ".join(dict.fromkeys(node.name for node in repeated))
                print(
                    f"A run first reads your files again ({names}). This plan holds if they read "
                    "as before; CHANGELOG.md says where they do not.",
                    file=sys.stderr,
                )
            if mode == "dry run":
                atexit.register(self.screen.explain_plan)
        return mode

    def job(self, wildcards: Any) -> PlannedJob:
        if not (self.mode and wildcards.key in self.plan.jobs):
            sys.exit(f"error: No step of the present config has the key {wildcards.key}.")
        return self.plan.jobs[wildcards.key]

    def _remove_marks(self) -> None:
        for mark in self.store.root.glob(f"*/*/{DONE}-*"):
            mark.unlink()

    @cached_property
    def _forced_keys(self) -> set[str]:
        """Returns the keys that a rule's name, a target's name or a public file has forced."""
        forced, plan = self._forced(), self.plan
        nodes = {job.node.key: job.node for job in plan.jobs.values()}
        if forced.everything or self.mode == "job":
            return set() if self.mode == "job" else set(nodes)
        asked = {
            key
            for key, node in nodes.items()
            if any(forced.rule_name(name) in forced.names for name in (node.rule, node.name))
        }
        for name in ("all", "prepare", *(name for each in TARGETS.values() for name in each)):
            if forced.rule_name(name) in forced.names:
                asked |= {node.key for node in plan.target(name)}
        behind = (self._key_behind(Path(os.path.normpath(name))) for name in forced.names)
        return asked | set(filter(None, behind))

    def _is_forced(self, node: Node) -> bool:
        return node.key in self._forced_keys

    def _mend(self, damage: Damage) -> None:
        copy = next(iter(damage.copies.values()))
        if self.mode == "run":
            damage.mend()
            self.screen.notices.append(f"{damage.cause}. It was mended from {copy}.")
        elif self.mode == "dry run":
            say(f"{damage.cause}. A run will mend it from {copy}.")

    def need_of(self, node: Node) -> Need | None:
        """Stops the run at a damaged model, which only the user may have trained again."""
        if self.mode == "inspect":
            return Need("missing")
        with explained():
            if (need := self.currency.need_of(node)) and need.kind == "lost":
                raise DamagedError(need.cause)
        return need

    def command(self, wildcards: Any) -> str:
        need = self.need_of((job := self.job(wildcards)).node)
        return job.command(self.id if need and need.overrules_the_store else None)

    def follows(self, wildcards: Any) -> bool:
        return self.need_of(self.job(wildcards).node) == Need("follows")

    def _outputs(self, node: Node) -> list[str]:
        own = self.store.own_folders(node)
        if self.need_of(node):
            return [str(folder / self.done) for folder in own]
        # Outside the store, a manifest may be a public file, which a rule makes.
        found = (each.folder for each in self.currency.artifacts(node))
        return [str(folder / MANIFEST if folder in own else folder) for folder in found]

    def inputs(self, wildcards: Any) -> dict[str, list[str]]:
        """Returns the edges into a step's job: what it reads by role, and what it waits for."""
        node, named = self.job(wildcards).node, dict[str, list[str]]()
        self.screen.planned.append(self.job(wildcards))
        for role, given in node.edges():
            if isinstance(given, Node):
                named.setdefault(role.partition(".")[0], []).extend(self._outputs(given))
        after = [f"images/{node.runtime}"] * (node.runtime != HOST)
        after += [f"disk/{node.rehearsal.key}"] if node.rehearsal else []
        return named | {"after": [str(self.marks / name) for name in after]}

    def artifact(self, wildcards: Any) -> list[str]:
        return self._outputs(self.job(wildcards).node)

    def _is_published(self, node: Node) -> bool:
        if self.need_of(node):
            return False
        (artifact,), places = self.currency.artifacts(node), self.plan.places[node.key]
        return all(is_shown(self.store, artifact, part, path) for path, part in places.items())

    def _publications(self, nodes: list[Node]) -> list[str]:
        """Returns the out-of-date public paths of `nodes`, and of all that they are made from."""
        self.screen.asked_for += nodes
        public = {node.key: node for node in with_ancestors(nodes) if node.public}
        return [
            str(self.marks / "published" / key)
            for key, node in public.items()
            if not self._is_published(node)
        ]

    def target(self, name: str) -> list[str]:
        with explained():
            nodes = self.plan.target(name) if self.mode else []
        images = self.plan.placement.environments if name == "prepare" else ()
        outputs = [path for node in nodes for path in self._outputs(node)]
        return outputs + self._publications(nodes) + [f"{self.marks}/images/{n}" for n in images]

    def public_pattern(self) -> str:
        """Returns a regular expression for the files under `results` that a user may ask for."""
        inner = f"/({'|'.join(map(re.escape, FILES_TO_ASK_FOR))})"
        paths = (re.escape(each) + inner * ("." not in each) for each in self.plan.public_paths)
        runs = "".join(re.escape(f"runs/{run}/") + "|" for run in self.plan.runs)
        return f"({runs})({'|'.join(sorted(paths))})"

    def _key_behind(self, file: Path) -> str | None:
        shown = {file.absolute(), file.absolute().parent}
        places = self.plan.places.items()
        return next((key for key, paths in places if shown & set(map(Path.absolute, paths))), None)

    def behind(self, wildcards: Any) -> list[str]:
        """Returns what must happen before a public file shows the present config's result."""
        wanted = self.plan.results / wildcards.path
        if self.mode == "job":
            return []
        if not (key := self._key_behind(wanted)):
            raise FileNotFoundError(f"No step of the present config writes {wanted}.")
        steps = self._publications([self.plan.jobs[key].node])
        is_stale = wanted.exists() and any(step.endswith(key) for step in steps)
        return steps + ([self._newer_than(wanted)] if is_stale else [])

    def _newer_than(self, path: Path) -> str:
        """Snakemake keeps an output whose inputs are merely missing, unless one input is newer."""
        descriptor, name = tempfile.mkstemp(prefix="surefoot-out-of-date-")
        os.close(descriptor)
        atexit.register(os.remove, name)
        os.utime(name, (path.stat().st_mtime + 0.01,) * 2)
        return name

    def publish(self, wildcards: Any, log: Path) -> None:
        with self.screen.reporting("publish"), log.open("w", encoding="utf-8") as lines:
            node = self.job(wildcards).node
            artifact = Artifact.open(self.store.folders(node)[0])
            for path, part in self.plan.places[node.key].items():
                self.screen.notices += show(self.store, artifact, part, path)
                source = artifact.folder / part
                print(f"{path} shows {source if source.exists() else 'nothing'}", file=lines)

    def check_disk(self, log: Path) -> None:
        """Adds up the planned jobs of all runs and branches, as far as they are rehearsed."""
        with self.screen.reporting("check_disk"):
            needed = sum(map(self._bytes_to_come, set(self.screen.planned)))
            free = shutil.disk_usage(self.store.root).free
            log.write_text(f"{size(needed)} needed, {size(free)} free\n", encoding="utf-8")
            if needed > free:
                raise UserError(
                    f"The jobs still to run need {size(needed)} of disk, and {self.plan.results} "
                    f"has {size(free)} free. Make room (`surefoot clean` lists what can go), or "
                    "set `results` to a folder on another disk."
                )

    def _bytes_to_come(self, job: PlannedJob) -> float:
        if job in self.screen.outcome.finished or not (forecast := job.forecast):
            return 0
        saved: Iterable[Path] = files_under(resume_folder_of(job.out))
        checkpoints = max(0, forecast["resume_bytes"] - sum(path.stat().st_size for path in saved))
        copies = 1 + len(self.plan.places.get(job.node.key, ()))
        return copies * forecast["artifact_bytes"] + checkpoints
