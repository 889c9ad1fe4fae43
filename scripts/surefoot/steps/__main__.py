"""`python -m surefoot.steps STEP CONFIG OUT [--INPUT PATH...]` runs one step without Snakemake."""

import gc
import importlib
import json
import logging
import os
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from surefoot.artifacts import MANIFEST, Artifact, Job, Machine, folder_of
from surefoot.artifacts.manifest import DONE, Provenance, StepConfig
from surefoot.artifacts.replacing import is_current
from surefoot.artifacts.resuming import start_afresh
from surefoot.artifacts.state import recorded, report_progress
from surefoot.errors import UserError, explained
from surefoot.graph.users_files import require_unchanged
from surefoot.hardware import peak_memory
from surefoot.slurm.deadline import deadline
from surefoot.steps.device_assignment import (
    join_other_nodes,
    only_writer,
    own_compiler_caches,
    own_gpus,
)
from surefoot.store.soundness import Soundness
from surefoot.wording.quantities import duration, size

log = logging.getLogger("surefoot")
GC_THRESHOLDS = 700, 10, 100
"""Python's own, with fewer full collections: each searches all objects of the libraries."""


def _arguments(inputs: Sequence[str]) -> list[str]:
    """Returns a rule's inputs without its empty roles, and with manifests for the run's marks."""
    words = []
    for word, following in zip(inputs, [*inputs[1:], "--"], strict=False):
        if word.startswith("--"):
            if "=" in word or not following.startswith("--"):
                words.append(word)
        else:
            is_mark = re.fullmatch(rf".*/{re.escape(DONE)}-\w+", word)
            words.append(str(Path(word).with_name(MANIFEST)) if is_mark else word)
    return words


def main(
    step: str,
    config: str,
    out: Path,
    *inputs: Annotated[str, Parameter(allow_leading_hyphen=True)],
    name: str | None = None,
    machine: Machine = Machine(),  # noqa: B008
    provenance_json: str | None = None,
    locations_json: str = "{}",
    sources_json: str = "[]",
    checksums: Path = Path(),
    forced_by: str | None = None,
    replays: Path | None = None,
    writes: Annotated[Sequence[str], Parameter(consume_multiple=True, negative=())] = (),
) -> None:
    """Runs a module of `surefoot.steps`, such as `text.encode`, with a config given as JSON.

    Parameters
    ----------
    provenance_json
        The key under which the artifact is stored. A current one is left as it is.
    locations_json
        For each setting in the provenance's `files`, the paths that it names.
    sources_json
        The addresses in the store of the artifacts that this one is made from.
    checksums
        The folder in which files' checksums are remembered.
    forced_by
        The id of a run that has the step computed again, from no checkpoint of another run.
    replays
        This trainer's result in a pack. Only its first steps are taken, to compare their losses.
    writes
        The files, or patterns, without which the artifact is not stored.
    """
    started = time.monotonic()
    out = folder_of(out)
    machine = replace(machine, deadline=machine.deadline or deadline())
    job = Job(name or step, StepConfig.model_validate_json(config), out, machine)
    job.is_forced, job.writes = bool(forced_by), writes
    job.replays = Artifact.open(replays) if replays else None
    if provenance_json:
        job.provenance = made = Provenance.model_validate_json(provenance_json)
        job.check_files = partial(require_unchanged, made, json.loads(locations_json), checksums)
    if machine.launched_by_srun:
        join_other_nodes()
    # Lightning starts the other devices' processes with this same command.
    is_first_here = os.environ.get("LOCAL_RANK", "0") == "0"
    is_first = is_first_here and os.environ.get("NODE_RANK", "0") == "0"
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{job.name}: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_first else logging.ERROR)
    log.propagate = False

    with ExitStack() as held:
        if is_first:
            held.enter_context(only_writer(job))
        if job.provenance and not forced_by and is_current(out):
            log.info("%s is already stored, and its inputs are as they were", out)
            return
        held.enter_context(recorded(out, job.name, is_first_rank=is_first))
        job.check_files()
        if job.provenance:
            store, sources = out.parent.parent, json.loads(sources_json)
            job.input_digests = {each: Artifact.open(store / each).digest for each in sources}
        if forced_by and is_first:
            start_afresh(out, forced_by)
        if is_first_here and machine.gpu_locks:  # CUDA reads its devices once, when it starts.
            held.enter_context(own_gpus(machine.gpus, machine.gpu_locks))
        if machine.gpu or machine.compile:
            held.enter_context(own_compiler_caches())
        run = partial(importlib.import_module(f"surefoot.steps.{step}").run, job)
        app = App(
            default_command=run, default_parameter=Parameter(consume_multiple=True, negative=())
        )
        _, parsed, _ = app.parse_args(_arguments(inputs))
        try:
            run(**parsed.kwargs)
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):
                raise
            raise UserError(
                f"{job.name} ran out of memory. Give it more, set resources.*.memory_gb so that "
                "batches are split, or choose a smaller model or shorter sequences."
            ) from error
        if job.provenance:
            Soundness(checksums).remember(Artifact.open(out))
        report_progress(peak_memory=peak_memory())
    log.info(
        "done in %s, peak memory %s", duration(time.monotonic() - started), size(peak_memory())
    )


if __name__ == "__main__":
    gc.set_threshold(*GC_THRESHOLDS)
    with explained():
        App(default_command=main)()
    gc.freeze()  # Python would search all objects for garbage again as it exits.
