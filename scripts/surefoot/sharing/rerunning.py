"""Runs a study's jobs as its pack records them: with their threads, micro-batches and precision.

Snakemake could give a job no threads of its own, and would not take a pack's models for results.
"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.disk import atomic, link_or_copy
from surefoot.errors import UserError
from surefoot.graph.node import with_ancestors
from surefoot.hardware import usable_cores
from surefoot.images.apptainer import can_mount
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import HOST, scratch
from surefoot.workflow.screen import say
from surefoot.workflow.summary import end_of_log

THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")]


@dataclass
class Rerun:
    plan: Plan
    packed: Mapping[str, Artifact]
    """Each step's result in the pack, by the key that the step has here."""
    images: Path
    """The folder of the pack's images."""
    is_full: bool
    threads: int | None
    """The threads of every job that computes, in place of the recorded ones."""
    adopted: set[str] = field(default_factory=set)
    """The keys of the results that were taken from the pack."""
    failures: dict[str, str] = field(default_factory=dict)

    def _threads(self, job: PlannedJob) -> int:
        packed = self.packed.get(job.node.key)
        hardware = packed and packed.manifest.hardware
        recorded = hardware.threads if hardware else job.runtime.threads()
        return (job.node.devices and self.threads) or max(1, min(recorded, usable_cores()))

    def _packs_image(self, job: PlannedJob) -> Path | None:
        """Returns the pack's image, where this machine has none of its own."""
        own = job.runtime.container()
        if not own or Path(own).exists():
            return None
        return image if (image := self.images / f"{Path(own).stem}.sif").exists() else None

    def _container(self, job: PlannedJob) -> tuple[list[str], dict[str, str]]:
        """Returns the start of the job's command, and the variables that it needs."""
        study, code = Path.cwd(), os.environ["PYTHONPATH"]
        if not (image := self._packs_image(job)):
            own = job.runtime.container()
            return ["apptainer", "exec", "--home", str(study), own] if own else [], {}
        # A stranger's image sees only the study and our code, writes only results, and is offline.
        (private := self.images / "scratch").mkdir(exist_ok=True)
        start = ["apptainer", "exec", "--contain", f"--workdir={private}", f"--pwd={study}"]
        start += ["--net", "--network=none", *([] if can_mount() else ["--unsquash"])]
        binds = f"{code}:{code}:ro,{study}:{study}:ro,{study / self.plan.results}"
        return [*start, str(image)], {"APPTAINER_BIND": f"{binds},{private}:{scratch()}"}

    def _provide_software(self, jobs: list[PlannedJob]) -> None:
        of_runtime = {job.node.runtime: job for job in jobs if job.node.runtime != HOST}
        for job in of_runtime.values():
            if image := self._packs_image(job):
                say(f"{job.node.runtime} runs in the pack's {image.name}, with no network.")
            elif subprocess.run(shlex.split(job.runtime.provide_command), check=False).returncode:
                raise UserError(f"The software of {job.node.runtime} is lacking, as is said above.")

    def _adopt(self, job: PlannedJob, packed: Artifact) -> None:
        if not (job.out / MANIFEST).exists():
            with atomic(job.out) as partial:
                shutil.copytree(packed.folder, partial, copy_function=link_or_copy)
        self.adopted.add(job.node.key)

    def _run(self, job: PlannedJob) -> None:
        node, packed = job.node, self.packed.get(job.node.key)
        if packed and node.runtime == HOST and packed.manifest.files:
            self._adopt(job, packed)
            return
        (start, variables), options = self._container(job), []
        if packed and node.trainings and not self.is_full:
            options.append(f"--replays={packed.folder}")
        if packed and (hardware := packed.manifest.hardware) and hardware.micro_batch_size:
            options.append(f"--machine.micro-batch-size={hardware.micro_batch_size}")
        if packed and node.trainings:  # Before the choice was recorded, the default was fp32.
            options.append(f"--machine.precision={(hardware and hardware.precision) or 'fp32'}")
        variables |= dict.fromkeys(THREAD_VARIABLES, str(self._threads(job)))
        with job.log.open("wb") as log:
            done = subprocess.run(
                [*start, *job.command, *options],
                env=os.environ | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
                check=False,
            )
        if done.returncode:
            self.failures[node.key] = end_of_log(job.log)
        elif packed and not (job.out / MANIFEST).exists():  # It only replayed its first steps.
            self._adopt(job, packed)

    def run(self) -> None:
        """Runs as many jobs at once as the cores allow. What rests on a failed one does not run."""
        plan = self.plan
        last = [plan.page] if self.is_full else [n for g in plan.graphs for n in g.report.reads]
        keys = {node.key for node in with_ancestors(last)}
        jobs = [job for job in plan.jobs.values() if job.node.key in keys]
        self._provide_software(jobs)
        needs = {
            job: [each for each in jobs if each.node.key in {n.key for n in job.node.reads}]
            for job in jobs
        }
        (order := TopologicalSorter(needs)).prepare()
        ready, running, done = list[PlannedJob](), dict[Future[None], PlannedJob](), 0
        with ThreadPoolExecutor(usable_cores()) as pool:
            while (ready := ready + list(order.get_ready())) or running:
                for job in list(ready):
                    taken = sum(map(self._threads, running.values()))
                    if not running or taken + self._threads(job) <= usable_cores():
                        ready.remove(job)
                        running[pool.submit(self._run, job)] = job
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()
                    job, done = running.pop(future), done + 1
                    has_failed = job.node.key in self.failures
                    say(f"[{done}/{len(jobs)}] {job.title}{' failed' if has_failed else ''}")
                    if not has_failed:
                        order.done(job)
