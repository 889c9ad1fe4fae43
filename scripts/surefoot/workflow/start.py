"""What a run does before its first job."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from surefoot import ROOT
from surefoot.artifacts.outline import OUTLINE
from surefoot.artifacts.resuming import successor_mark_of
from surefoot.config.dotted import HUB_SECTIONS, lookup, with_values
from surefoot.config.sections.dataset import joint_map_in
from surefoot.disk import is_locked, shared_lock, try_lock
from surefoot.errors import UserError
from surefoot.graph.node import Node, with_ancestors
from surefoot.images.apptainer import ROOTLESS, can_mount, cannot_run, require_apptainer
from surefoot.images.environments import cache
from surefoot.images.unused import use_mark_of
from surefoot.release import code_digest
from surefoot.slurm.deadline import export_deadline
from surefoot.slurm.leftovers import cancel_unwanted
from surefoot.store.outlines import outline_of
from surefoot.store.store import STUDY
from surefoot.upgrade.unkeyed import only_reads_data
from surefoot.workflow.binds import folders_to_bind
from surefoot.workflow.code import revision, take_snapshot
from surefoot.workflow.invocation import OWN_EXECUTOR, Invocation
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan
from surefoot.workflow.runtime import HOST, NO_USER_SITE, scratch, step_variables
from surefoot.workflow.screen import say


def check_snakemake(plan: Plan, invocation: Invocation) -> None:
    """Refuses a Snakemake that is set up so that it cannot run this study."""
    boxed = plan.study.containers
    if (boxed and not invocation.uses_apptainer) or not invocation.uses_threads:
        raise UserError(
            "Snakemake would ignore the rules' containers, or start itself again for each of them, "
            f"as surefoot's profile is not in use. Add --workflow-profile {ROOT}/profiles/default."
        )
    if boxed:
        require_apptainer()
    executor = invocation.cluster_executor
    for branch, hardware in plan.study.resources:
        can_launch = executor == OWN_EXECUTOR if executor else "SLURM_JOB_ID" in os.environ
        is_planning = not executor and invocation.mode == "dry run"
        if branch in plan.study.branches and hardware.nodes > 1 and not (can_launch or is_planning):
            raise UserError(
                f"resources.{branch}.nodes: {hardware.nodes} needs SLURM, and surefoot's own "
                "executor. Use --profile profiles/slurm with no --executor, or use 1."
            )


def set_environment(plan: Plan) -> None:
    """Sets the variables that jobs inherit, and refuses software in which they could not run."""
    # Snakemake itself may be installed in the user's site-packages.
    os.environ.update(
        {name: each for name, each in step_variables().items() if name != NO_USER_SITE}
    )
    os.environ.pop("SUREFOOT_IMAGE", None)
    for branch in plan.study.branches:
        plan.runtime(branch).own_software()
        if plan.placement.gpu(branch):
            os.environ["APPTAINER_NV"] = "1"
    if not plan.study.containers:
        return
    if any(character.isspace() for character in str(cache())):
        raise cannot_run(
            f"Snakemake takes no image path with a space. Move {cache()} with SUREFOOT_CACHE."
        )
    files = [path for each in plan.users_files for path in each.paths]
    folders = cache() / "code", scratch(), plan.results, Path(tempfile.gettempdir())
    users = os.environ.get("APPTAINER_BIND", "")
    binds = [*users.split(","), *map(str, folders_to_bind(folders, files))]
    os.environ.update(ROOTLESS, APPTAINER_BIND=",".join(filter(None, dict.fromkeys(binds))))
    os.environ.setdefault("APPTAINER_QUIET", "1")
    if any(hardware.image for _, hardware in plan.study.resources) and not can_mount():
        os.environ["APPTAINER_UNSQUASH"] = "1"


def _pin_hub_models(plan: Plan) -> None:
    """Resolves each hub model to a commit."""
    if plan.upgrade.unkeyed.commits:
        plan.store.pin(plan.upgrade.unkeyed.commits)
    plan.starting_models.keep_in(plan.store)
    configs = [context.config for context in plan.contexts.values()]
    sections = filter(None, (lookup(config, key) for config in configs for key in HUB_SECTIONS))
    for hub, moving in {(each["hub"], each["revision"]) for each in sections}:
        if hub and not plan.commit_of(hub, moving):
            from surefoot.store.hub import HubError, commit_of  # It is slow to import.

            try:
                plan.store.pin({f"{hub}@{moving}": commit_of(hub, moving)})
            except HubError:
                continue  # The model gets no commit, and its download says why.


def _run_here(job: PlannedJob) -> None:
    command = job.command
    if image := job.runtime.container():
        command = ["apptainer", "exec", "--home", str(Path.cwd()), image, *command]
    for each in (shlex.split(job.runtime.provide_command), command):
        if subprocess.run(each, check=False).returncode:
            raise UserError(f"{job.title} failed, as is said above, so the migration has to wait.")


def _reread(plan: Plan, node: Node) -> None:
    """Runs a step before the DAG is built, if it reads the users' files or the data is small."""
    *earlier, _ = with_ancestors([node])
    steps = [*(each for each in earlier if each.shards), node]
    can_run = all(plan.store.has(each) or each.shards for each in earlier) and node.runtime != HOST
    is_small = all(map(plan.is_small, plan.study.branches))
    if can_run and node.key in plan.jobs and (is_small or only_reads_data(node)):
        print(f"Running {node.name} again, to tell which results still hold.", file=sys.stderr)
        for each in steps if any(each.shards for each in node.reads) else [node]:
            for folder in plan.store.own_folders(each):
                _run_here(plan.jobs[folder.name])


def _stop_unwanted_jobs(plan: Plan) -> None:
    """Asks the trainers that a killed workflow of another config left running to save and stop."""
    wanted = {job.out for job in plan.jobs.values()}
    for lock in plan.store.root.glob("*/.*.lock"):
        if (out := lock.with_name(lock.stem[1:])) not in wanted and is_locked(lock):
            successor_mark_of(out).touch()
    if plan.placement.slurm:
        cancel_unwanted(plan.results, wanted)
    else:
        export_deadline()


def _record_of(plan: Plan) -> dict[str, Any]:
    """Returns what a pack needs of a run, since its config and files may change afterwards."""

    def inlined(setting: str, value: Any) -> Any:
        return joint_map_in(value) if setting.endswith(".joint_map") else value

    read = (files for job in plan.jobs.values() for files in job.node.users_files)
    return {
        "config": with_values(plan.written, inlined),
        "code": code_digest(),
        "files": [
            {
                "setting": each.setting,
                "key": each.key,
                "checksums": {str(path): checksum for path, checksum in each.all_read.items()},
            }
            for each in dict.fromkeys([*plan.users_files, *read])
        ],
    }


def start(plan: Plan, overrides: dict[str, Any], held: ExitStack) -> None:
    """`overrides` are the settings given with `--config`. Locks last as long as `held`."""
    if not (lock := try_lock(plan.results / "work" / ".lock")):
        raise UserError(f"Another run is still using {plan.results}. Wait for it, or end it.")
    held.enter_context(lock)
    shutil.rmtree(plan.results / "work" / "marks", ignore_errors=True)
    for folder in (scratch(), plan.results / "logs" / "jobs"):
        folder.mkdir(parents=True, exist_ok=True)
    code = take_snapshot()
    software = [plan.runtime(name).software for name in plan.placement.environments]
    for path in (code, Path(sys.prefix), *software):
        if path.is_relative_to(cache()):
            held.enter_context(shared_lock(use_mark_of(path)))
    os.environ.update(
        PYTHONPATH=str(code), SUREFOOT_REVISION=revision(), SUREFOOT_CODE=code_digest()
    )

    _pin_hub_models(plan)
    for files in plan.users_files:
        plan.store.note_files(files)
    say(*plan.take_over(partial(_reread, plan)))
    _stop_unwanted_jobs(plan)
    # This lets `status` and `clean` find the config, and know what a live run needs.
    origin = {
        "directory": os.path.relpath(Path.cwd(), plan.results.resolve()),
        "config_files": [os.path.relpath(path) for path in plan.config_files],
        "overrides": overrides,
        "started": time.time(),
        "on_slurm": plan.placement.slurm,
        "runs": list(plan.runs),
        "jobs": [f"{job.node.rule}/{name}" for name, job in plan.jobs.items()],
    }
    plan.store.write("origin", origin)
    plan.store.keep_code()
    plan.store.write(STUDY, _record_of(plan))
    (plan.results / OUTLINE).unlink(missing_ok=True)  # The study may have gained variants.
    for graph in plan.graphs:
        outline_of(graph, plan.store).write(plan.results / graph.folder)
