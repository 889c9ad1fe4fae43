"""The start and the end of a run that has something to do."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from surefoot.artifacts.files import try_lock
from surefoot.artifacts.manifest import MANIFEST, Artifact
from surefoot.artifacts.outline import OUTLINE
from surefoot.errors import UserError
from surefoot.images.apptainer import ROOTLESS, UNBOXED, can_mount, cannot_run
from surefoot.images.environments import cache
from surefoot.slurm.deadline import export_deadline
from surefoot.slurm.leftovers import cancel_unwanted
from surefoot.workflow.binds import folders_to_bind
from surefoot.workflow.lineage import STORE, Lineage, same_rules
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import CODE, Runtime, revision, scratch, step_variables


def _remove_other_shards(lineage: Lineage) -> None:
    """Those of another count go stale from here on, and would redo all if that count returned."""
    for branch in lineage.plan.branches:
        for folder in {step.outputs[0].parent for step in lineage.steps.values()}:
            for shard in folder.glob("[!.]*") if folder.parent.name == f"{branch}_shards" else []:
                if not shard.name.endswith(f"_of_{lineage.plan.shards(branch)}"):
                    shutil.rmtree(shard)


class Run:
    def __init__(self, plan: Plan, *, snakemake_uses_apptainer: bool) -> None:
        """Sets what jobs inherit."""
        self.plan = plan
        self.lineages: list[Lineage] = []
        """The top-level study's, and then those of its variants and seeds."""
        self._plans = [plan, *(Plan(plan.origin, run) for run in plan.origin.runs)]
        self._lock: IO[str] | None = None
        self._started = 0.0
        os.environ.update(step_variables())
        os.environ.pop("SUREFOOT_IMAGE", None)
        if plan.study.containers:
            self._prepare_containers(snakemake_uses_apptainer)
        for runtime in plan.runtimes.values():
            runtime.own_software()

    @property
    def asked_for(self) -> list[Lineage]:
        """With variants or seeds, the top-level study only lends them what they share with it."""
        return self.lineages[1:] or self.lineages

    @property
    def runtimes(self) -> dict[str, Runtime]:
        return {name: runtime for each in self._plans for name, runtime in each.runtimes.items()}

    def _prepare_containers(self, snakemake_uses_apptainer: bool) -> None:
        if not snakemake_uses_apptainer:
            raise UserError(
                "Snakemake would ignore the rules' containers, as profiles/default is not in use. "
                f"Add --software-deployment-method apptainer. Or: {UNBOXED}"
            )
        if any(character.isspace() for character in str(cache())):
            raise cannot_run(
                f"Snakemake takes no image path with a space. Move {cache()} with SUREFOOT_CACHE."
            )
        plan = self.plan
        files = [file for each in self._plans for file in each.users_files]
        folders = CODE, scratch(), plan.results, Path(tempfile.gettempdir())
        users = os.environ.get("APPTAINER_BIND", "")
        binds = [*users.split(","), *map(str, folders_to_bind(folders, files))]
        os.environ.update(ROOTLESS, APPTAINER_BIND=",".join(filter(None, dict.fromkeys(binds))))
        os.environ.setdefault("APPTAINER_QUIET", "1")
        has_own_image = any(plan.hardware(branch).image for branch in plan.branches)
        if has_own_image and not can_mount():
            os.environ["APPTAINER_UNSQUASH"] = "1"

    def start(self) -> None:
        plan, placement = self.plan, self.plan.placement()
        for branch in plan.branches:
            nodes = plan.hardware(branch).nodes
            if nodes > 1 and not (placement.slurm or "SLURM_JOB_ID" in os.environ):
                raise UserError(
                    f"resources.{branch}.nodes: {nodes} needs SLURM. Add --profile profiles/slurm, "
                    "or use 1."
                )
            if placement.gpu(branch):
                os.environ["APPTAINER_NV"] = "1"
        lock = plan.work / ".lock"
        self._lock = try_lock(lock)
        if not self._lock:
            raise UserError(f"Another run is still using {plan.results}. Wait for it, or end it.")
        lock.touch()
        self._started = lock.stat().st_mtime  # by the file server's clock
        scratch().mkdir(parents=True, exist_ok=True)
        os.environ["SUREFOOT_REVISION"] = revision()
        if placement.slurm:
            cancel_unwanted(plan.results, self._artifacts())
        else:
            export_deadline()
        rules = same_rules(self.lineages)
        for lineage in self.lineages:
            _remove_other_shards(lineage)
        (plan.results / OUTLINE).unlink(missing_ok=True)  # The study may have gained variants.
        for lineage in self.asked_for:
            lineage.write_outline(rules)
            if lineage.plan.run:
                lineage.link_outputs()
        # The cache may have been emptied, or the locks changed, since the rule `image` ran. Running
        # that rule again would retrain everything after it, so its work is repeated here.
        for command in {r.provide_command for r in self.runtimes.values() if r.ready.exists()}:
            if status := subprocess.run(command, shell=True, check=False).returncode:
                sys.exit(status)

    def _artifacts(self) -> Iterator[Path]:
        for lineage in self.lineages:
            for out in (step.outputs[0] for step in lineage.steps.values()):
                branch = out.parents[1].name.removesuffix("_shards")
                count = lineage.plan.shards(branch) if branch in lineage.plan.branches else 1
                for shard in range(count):
                    yield out.with_name(out.name.replace("*_of_*", f"{shard}_of_{count}"))

    def prune_resume_state(self) -> None:
        """Snakemake discards an output that it did not see finish, so trainers leave this to us."""
        results = self.plan.results
        for state in [*results.glob("*/.*.resume"), *results.glob(f"{STORE}/*/*/.*.resume")]:
            if (state.with_name(state.stem[1:]) / MANIFEST).exists():
                shutil.rmtree(state)

    def failures(self) -> Iterator[str]:
        """Why this run's jobs failed. Snakemake's own account would push that off the screen."""
        for log in sorted(self.plan.logs.glob("*.log")):
            is_new = log.stat().st_mtime >= self._started
            text = log.read_text(encoding="utf-8", errors="replace") if is_new else ""
            cause = re.search(r"^(\[rank\d+\]: )?(error: |Traceback |paused ).*", text, re.M | re.S)
            if cause:
                yield f"{log.stem} did not finish ({log}):\n{cause[0].strip()}"
            elif is_new and not (
                log.stem.startswith(("image_", "prepare"))
                or re.search(r": done in |^interrupted", text, re.M)
            ):
                yield (
                    f"{log.stem} ended without a word ({log}): it was killed, or the disk is full. "
                    "If memory ran out, set resources.*.memory_gb lower. The same command resumes."
                )

    def notices(self) -> Iterator[str]:
        """Of the finished artifacts, to be repeated as the last thing on the screen."""
        for plan in (lineage.plan for lineage in self.asked_for):
            found = (Artifact.find(Path(manifest).parent) for manifest in plan.reported.values())
            for artifact in filter(None, found):
                yield from (f"{plan.run}: " * bool(plan.run) + n for n in artifact.manifest.notices)
