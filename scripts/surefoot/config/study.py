"""The whole config."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

from surefoot.config.base import Location, Positive, Section, Seed, Size, Weight, one_or_more
from surefoot.config.motion import MotionSettings
from surefoot.config.xlnet import XlnetSettings

RunName = Annotated[str, Field(pattern=r"^\w[\w.+-]{0,59}$")]


def _by_name(variants: Any) -> Any:
    """They may also stand in a list, each with its `name`."""
    if not isinstance(variants, list):
        return variants or {}
    names = {str(each["name"]) for each in variants if isinstance(each, dict) and "name" in each}
    if len(names) < len(variants):
        raise PydanticCustomError("names", "Input should give each variant a `name` of its own")
    return {str(each["name"]): {k: v for k, v in each.items() if k != "name"} for each in variants}


class Hardware(Section):
    """Where a branch trains. Changing these redoes nothing."""

    devices: Size = 1
    """GPUs on each node, or CPU processes where there is no GPU."""
    nodes: Size = 1
    """Machines that train one model together. More than one needs SLURM."""
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes GPUs if this machine has any; on SLURM, if `site` has a `gpu_` key."""
    threads: Size | None = None
    """CPU threads of a trainer on each node. By default the branch's share of `--cores`; on SLURM,
    4 for each device."""
    memory_gb: Positive | None = None
    """What one device may use; larger batches are sliced. By default all that it has; for CPUs on
    SLURM, an estimate from the model's shape."""
    shards: Size | None = None
    """Parallel jobs that prepare the data. By default by the data's size."""
    save_minutes: Positive = 15
    """The longest time between checkpoints."""
    stop_early_seconds: Weight = 20
    """A trainer saves and stops this long before its SLURM job's limit, and earlier by twice the
    time of a step and a save."""


class XlnetHardware(Hardware):
    recompute: bool = False
    """Activation checkpointing: far less memory for a row, and about a third more time."""
    compile: bool = False
    """Pass the layers through `torch.compile`. For GPUs: the CPU image has no compiler."""


class Site(Section):
    """The cluster. Its keys usually stand in the site file, which all studies share."""

    partition: str | None = None
    """For jobs without a GPU. By default the cluster's."""
    gpu_partition: str | None = None
    """For jobs with GPUs. By default `partition`."""
    gpu_type: Annotated[str, Field(pattern=r"^[\w.]+$")] | None = None
    """As `sinfo -o %G` shows it, such as `a100`. By default any."""
    account: str | None = None
    """By default your own default account."""
    qos: str | None = None
    """The quality of service."""
    max_minutes: Size = 1440
    """The most time that one job asks for. The partition's own limit holds too."""


class Resources(Section):
    xlnet: XlnetHardware = XlnetHardware()
    motion: Hardware = Hardware()


class Study(Section):
    results: Location = "results"
    """The folder for all outputs. Relative paths start at the working directory."""
    seed: Seed = 0
    """Of training. Splits, records and the evaluator have seeds of their own."""
    seeds: Annotated[list[Seed], one_or_more(Seed)] = []
    """Runs the study, or each variant, with each of these in place of `seed`."""
    variants: Annotated[
        dict[RunName, dict[str, Any] | None],
        BeforeValidator(_by_name, json_schema_input_type=dict[str, Any] | list[dict[str, Any]]),
    ] = {}
    """By name, the keys under `xlnet` and `motion` that differ from the rest of this file."""
    containers: bool = True
    """`false` runs the same locked environments unboxed, where Apptainer cannot run."""
    xlnet: XlnetSettings | None = None
    """The text branch. Left out, it does not run."""
    motion: MotionSettings | None = None
    """The motion branch. Left out, it does not run."""
    resources: Resources = Resources()
    site: Site = Site()
