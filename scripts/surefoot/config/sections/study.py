"""The whole config."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticCustomError

from surefoot.config.sections.base import (
    Location,
    Positive,
    Section,
    Seed,
    Size,
    Weight,
    one_or_more,
)
from surefoot.config.sections.encoder import EncoderSettings
from surefoot.config.sections.motion import MotionSettings
from surefoot.config.sections.xlnet import XlnetSettings

MOST_SHARDS = 1024
TEXT_BRANCHES = "xlnet", "encoder"
BRANCHES = *TEXT_BRANCHES, "motion"


def _names_a_folder(name: str) -> str:
    if not re.fullmatch(r"\w([\w.+= -]{0,58}[\w.+=-])?", name):
        raise PydanticCustomError(
            "name",
            "Input should suit a folder: up to 60 letters, digits, spaces and . + = - _, with a "
            "letter or a digit first",
        )
    return name


RunName = Annotated[str, AfterValidator(_names_a_folder)]


def _by_name(variants: Any) -> Any:
    """Accepts variants as a list too, each with its `name`."""
    if not isinstance(variants, list):
        return variants or {}
    names = {str(each["name"]) for each in variants if isinstance(each, dict) and "name" in each}
    if len(names) < len(variants):
        raise PydanticCustomError("names", "Input should give each variant a `name` of its own")
    return {str(each["name"]): {k: v for k, v in each.items() if k != "name"} for each in variants}


class Hardware(Section):
    """Where a branch trains. Changing these redoes nothing."""

    devices: Size = 1
    """The number of GPUs on each node, or of CPU processes where there is no GPU."""
    nodes: Size = 1
    """The number of machines that train one model together. More than one needs SLURM."""
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes GPUs if this machine has any; on SLURM, if `site` has a `gpu_` setting."""
    image: Location | None = None
    """An Apptainer image of your own, in which this branch trains and is scored. It serves drivers
    and GPUs that surefoot's image does not."""
    python: Location | None = None
    """The path of a Python interpreter with which this branch trains and is scored, outside any
    container. It cannot be combined with `image`."""
    threads: Size | None = None
    """The number of CPU threads of a trainer on each node. By default the branch's share of
    `--cores`; on SLURM, 4 for each device."""
    memory_gb: Positive | None = None
    """The memory that one device may use. A batch that needs more is split into micro-batches, with
    gradient accumulation. By default all that the device has; for CPUs on SLURM, an estimate from
    the model's shape."""
    shards: Annotated[Size, Field(le=MOST_SHARDS)] | None = None
    """The number of parallel jobs that prepare the data. By default it follows the data's size."""
    save_minutes: Positive = 15
    """The longest time between checkpoints."""
    stop_early_seconds: Weight = 20
    """A trainer saves and stops this long before its SLURM job's limit, and earlier by twice the
    time of a step and a save."""


class TextHardware(Hardware):
    recompute: bool = False
    """Whether to use activation checkpointing, which takes far less memory and about a third more
    time."""


class XlnetHardware(TextHardware):
    compile: bool | Literal["auto"] = "auto"
    """Whether the layers pass through `torch.compile` on GPUs. `auto` compiles where the model's
    size and its steps repay the compiler's time. On CPUs they never do."""


class Site(Section):
    """The cluster. Its settings usually stand in the site file, which all studies share."""

    partition: str | None = None
    """The partition for jobs without a GPU. By default the cluster's default partition."""
    gpu_partition: str | None = None
    """The partition for jobs with GPUs. By default `partition`."""
    gpu_type: Annotated[str, Field(pattern=r"^[^\s:,]+$")] | None = None
    """The type of GPU as `sinfo -o %G` shows it, such as `a100-80gb`. By default any."""
    account: str | None = None
    """The account that jobs are charged to. By default your own default account."""
    gpu_account: str | None = None
    """The account for jobs with GPUs. By default `account`."""
    qos: str | None = None
    """The quality of service (QOS) that jobs ask for. By default the account's."""
    gpu_qos: str | None = None
    """The quality of service for jobs with GPUs. By default `qos`."""
    constraint: str | None = None
    """The features that the jobs' nodes must have, as `sbatch --constraint` takes them."""
    gpu_constraint: str | None = None
    """The features for jobs with GPUs, such as `a100`. By default `constraint`."""
    request_memory: bool = True
    """Whether jobs ask for memory. Set `false` where the site rejects `--mem`."""
    max_minutes: Size = 1440
    """The most time that one job asks for. The cluster's own limits hold too."""

    @property
    def names_gpus(self) -> bool:
        return any(value for name, value in self if name.startswith("gpu_"))


class Resources(Section):
    xlnet: XlnetHardware = XlnetHardware()
    encoder: TextHardware = TextHardware()
    motion: Hardware = Hardware()


class Study(Section):
    results: Location = "results"
    """The folder for all outputs. Relative paths start at the working directory."""
    seed: Seed = 0
    """The seed of training. Splits, records and the evaluator have seeds of their own."""
    seeds: Annotated[list[Seed], one_or_more(Seed)] = []
    """Several seeds. The study, or each variant, runs once with each of them in place of `seed`."""
    variants: Annotated[
        dict[RunName, dict[str, Any] | None],
        BeforeValidator(_by_name, json_schema_input_type=dict[str, Any] | list[dict[str, Any]]),
    ] = {}
    """Named variants of the study, each with the settings under `xlnet`, `encoder` and `motion`
    that differ from the rest of this file."""
    containers: bool = True
    """Whether steps run in containers. `false` runs the same locked environments directly, where
    Apptainer cannot run."""
    xlnet: XlnetSettings | None = None
    """The branch that pretrains an XLNet. Left out, it does not run."""
    encoder: EncoderSettings | None = None
    """The branch that starts from a released encoder, such as RoBERTa. Left out, it does not
    run."""
    motion: MotionSettings | None = None
    """The motion branch. Left out, it does not run."""
    resources: Resources = Resources()
    site: Site = Site()

    @property
    def branches(self) -> list[str]:
        return [name for name in BRANCHES if getattr(self, name)]
