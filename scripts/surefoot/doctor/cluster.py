"""Checks of SLURM's partitions and limits against the site file and the study."""

import math
from collections.abc import Iterator

from surefoot.config.loading import site_file
from surefoot.config.sections.study import Site
from surefoot.doctor.finding import Finding
from surefoot.slurm.commands import OutageError, SlurmError, ask
from surefoot.slurm.limits import (
    TOO_LONG,
    TOO_MANY,
    Partition,
    partition,
    partitions,
    shorter_wall_time,
)
from surefoot.workflow.devices import Devices
from surefoot.workflow.plan import Plan


def _described(found: Partition) -> Finding:
    time = f"{found.minutes:.0f} min" if math.isfinite(found.minutes) else "no time limit"
    kinds = ", ".join(filter(None, found.gpus))
    gpus = f", {found.gpus['']} GPUs" + (f" ({kinds})" if kinds else "") if found.gpus else ""
    name = (
        found.name + (" (default)" if found.is_default else "") + ("" if found.is_up else " (down)")
    )
    each = f"{found.cores} cores, {found.memory_mb / 1000:.0f} GB{gpus}"
    return Finding("ok", "Partition", f"{name}: {time}; {found.nodes} node(s) of up to {each}.")


def request_options(devices: Devices) -> list[str]:
    """Returns the options of `sbatch` and `srun` for where the branch's trainers run."""
    options = devices.place() | {"gres": devices.gres}
    return [f"--{name}={value}" for name, value in options.items() if value]


def _accepted_minutes(devices: Devices, found: Partition, minutes: int) -> int:
    """Asks SLURM how long a job may run.

    Only SLURM itself knows the limits of accounts and qualities of service.
    """
    memory = [f"--mem={min(devices.memory_mb, found.memory_mb)}"] if devices.memory_mb else []
    try:
        size = f"--nodes={devices.nodes}", f"--ntasks={devices.nodes}", f"--time={minutes}"
        cores = f"--cpus-per-task={min(devices.threads(), found.cores)}"
        ask(
            "sbatch", "--test-only", "--wrap=true", *request_options(devices), *memory, *size, cores
        )
    except SlurmError as error:
        if TOO_LONG in str(error) and (shorter := shorter_wall_time(minutes, str(error))):
            return _accepted_minutes(devices, found, shorter)
        raise
    return minutes


def _trainers(site: Site, devices: Devices) -> Finding:
    subject, setting = devices.name, f"resources.{devices.name}"
    found = partition(devices.place()["partition"])
    where = f"Partition {found.name}"
    if not found.is_up:
        return Finding(
            "problem", subject, f"{where} is down. Wait, or name another in {site_file()}."
        )
    if devices.nodes > found.nodes:
        return Finding(
            "problem", subject, f"{where} gives a job {found.nodes} node(s). Lower {setting}.nodes."
        )
    if devices.gpu and devices.processes > (offered := found.gpus.get(site.gpu_type or "", 0)):
        text = f"{where} has {offered} {site.gpu_type or 'GPU'}(s) on a node."
        return Finding(
            "problem",
            subject,
            f"{text} Lower {setting}.devices, or change gpu_partition or gpu_type in "
            f"{site_file()}.",
        )
    try:
        minutes = _accepted_minutes(devices, found, int(min(found.minutes, site.max_minutes)))
    except SlurmError as error:
        if TOO_MANY not in str(error):
            raise
        text = f"{error}\nA run waits until one of your jobs ends. If none is queued, the account "
        return Finding("note", subject, f"{text}may not submit: name another in {site_file()}.")
    kind = "GPU(s)" if devices.gpu else "CPU process(es)"
    text = (
        f"trains on {devices.nodes} x {devices.processes} {kind} in {found.name}, for up to "
        f"{minutes} min at a time."
    )
    if (
        not devices.gpu
        and devices.hardware.accelerator == "auto"
        and any(p.gpus for p in partitions())
    ):
        return Finding(
            "note", subject, f"{text} For GPUs, set gpu_partition or gpu_type in {site_file()}."
        )
    return Finding("ok", subject, text)


def cluster(plan: Plan) -> Iterator[Finding]:
    site = plan.study.site
    try:
        yield from map(_described, partitions())
        partition(site.partition)
    except SlurmError as error:
        yield Finding("problem", "SLURM", str(error))
        return
    for branch in plan.study.branches:
        try:
            yield _trainers(site, plan.devices(branch, "all"))
        except OutageError as error:
            yield Finding("problem", branch, f"{error} Try again later.")
        except SlurmError as error:
            text = f"{error}\nCheck the partition, account, qos and constraint in {site_file()}."
            yield Finding("problem", branch, text)
