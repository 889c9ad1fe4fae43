"""Answers the rules' questions for one run of Snakemake.

The DAG holds only what is still to do. A finished artifact enters it as a plain file that no rule
makes, so neither a date nor Snakemake's own records can have it deleted or made again.
"""

import atexit
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from surefoot.artifacts.files import files_under
from surefoot.artifacts.manifest import DONE, MANIFEST
from surefoot.artifacts.progress import size
from surefoot.artifacts.resuming import resume_folder_of
from surefoot.errors import UserError, explained
from surefoot.graph.node import Node, with_ancestors
from surefoot.store.public import is_shown, show
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import HOST
from surefoot.workflow.screen import Screen
from surefoot.workflow.start import set_environment, start

RUN_ID = "SUREFOOT_RUN_ID"
FILES_TO_ASK_FOR = (MANIFEST, "spiece.model", "corpus_info.json", "model.safetensors", "finest.tar")
"""The files of a public folder that may be targets. Other names are left to a user's own rules."""
Mode = Literal["run", "dry run", "inspect", "job"]
"""`inspect` is for `--dag` and the like, and `job` for a Snakemake that runs another's job."""


class Run:
    def __init__(
        self,
        plan: Plan,
        screen: Screen,
        overrides: dict[str, Any],
        mode: Callable[[], Mode],
        *,
        snakemake_uses_apptainer: bool,
    ) -> None:
        self.plan, self.screen, self.overrides, self.store = plan, screen, overrides, plan.store
        self._mode, self._uses_apptainer = mode, snakemake_uses_apptainer
        if mode() != "job":
            os.environ[RUN_ID] = uuid.uuid4().hex[:8]
        self.marks = plan.results / "work" / "marks" / os.environ[RUN_ID]
        """The outputs of the rules that store nothing. No later run can take them for its own."""
        self._was_finished = cache(self.store.has)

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
                held.callback(self.screen.close_run)
                self.screen.open_run()
            elif repeated := self.plan.migration.foresee(self.plan.nodes_to_migrate()):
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

    def _outputs(self, node: Node) -> list[str]:
        if self.mode != "inspect" and node.key in self.store.elsewhere:
            return [str(self.store.elsewhere[node.key])]  # Its manifest may be a public file.
        if self.mode != "inspect" and self._was_finished(node):
            return [str(folder / MANIFEST) for folder in self.store.folders(node)]
        return [str(folder / DONE) for folder in self.store.own_folders(node)]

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

    def _parts(self, key: str) -> list[tuple[Path, Path]]:
        folder = self.store.folders(self.plan.jobs[key].node)[0]
        return [(folder / part, path) for path, part in self.plan.places[key].items()]

    def _publications(self, nodes: list[Node]) -> list[str]:
        """Returns the out-of-date public paths of `nodes`, and of all that they are made from."""
        self.screen.asked_for += nodes
        public = {node.key: node for node in with_ancestors(nodes) if node.public}
        return [
            str(self.marks / "published" / key)
            for key, node in public.items()
            if not self._was_finished(node)
            or not all(is_shown(self.store, *part) for part in self._parts(key))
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

    def behind(self, wildcards: Any) -> list[str]:
        """Returns what must happen before a public file shows the present config's result."""
        wanted = self.plan.results / wildcards.path
        if self.mode == "job":
            return []
        for key, paths in self.plan.places.items():
            if wanted in paths or wanted.parent in paths:
                steps = self._publications([self.plan.jobs[key].node])
                is_stale = wanted.exists() and any(step.endswith(key) for step in steps)
                return steps + ([self._newer_than(wanted)] if is_stale else [])
        raise FileNotFoundError(f"No step of the present config writes {wanted}.")

    def _newer_than(self, path: Path) -> str:
        """Snakemake keeps an output whose inputs are merely missing, unless one input is newer."""
        descriptor, name = tempfile.mkstemp(prefix="surefoot-out-of-date-")
        os.close(descriptor)
        atexit.register(os.remove, name)
        os.utime(name, (path.stat().st_mtime + 0.01,) * 2)
        return name

    def publish(self, wildcards: Any, log: Path) -> None:
        with self.screen.reporting("publish"), log.open("w", encoding="utf-8") as lines:
            for source, path in self._parts(self.job(wildcards).node.key):
                self.screen.notices += show(self.store, source, path)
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
        if self.store.has(job.node) or not (forecast := job.forecast):
            return 0
        saved: Iterable[Path] = files_under(resume_folder_of(job.out))
        checkpoints = max(0, forecast["resume_bytes"] - sum(path.stat().st_size for path in saved))
        copies = 1 + len(self.plan.places.get(job.node.key, ()))
        return copies * forecast["artifact_bytes"] + checkpoints
