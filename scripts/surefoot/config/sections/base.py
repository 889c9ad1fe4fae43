"""What all sections of the config share."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
)
from pydantic_core import PydanticCustomError

LARGEST = 10**12
"""No count or amount may be larger, so that no arithmetic on settings overflows."""
LONGEST_NAME, LONGEST_SHOWN = 255, 200


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise PydanticCustomError("number", "Input should be a number")
    return value


def _not_huge(value: float) -> float:
    if value > LARGEST:
        raise PydanticCustomError("number", f"Input should be at most {LARGEST:.0e}")
    return value


def one_or_more(kind: Any) -> BeforeValidator:
    """Lets a single entry stand without the brackets of a list."""
    return BeforeValidator(
        lambda value: [value] if isinstance(value, str | dict | int | float) else value,
        json_schema_input_type=list[kind] | kind,
    )


def _as_location(path: str) -> str:
    if "\0" in path or any(len(os.fsencode(name)) > LONGEST_NAME for name in path.split("/")):
        raise PydanticCustomError(
            "path",
            f"Input should be a path with no NUL, and names of up to {LONGEST_NAME} bytes",
        )
    if os.path.realpath(re.split(r"[*?[]", path)[0]) == "/":
        raise PydanticCustomError("path", "Input should lie within a folder, and not be all of /")
    if re.search(r"(^|/)\$(\w+|\{\w+})(/|$)", path) and not path.startswith("./"):
        raise PydanticCustomError(
            "path",
            "Input should have no variable, as none is expanded: write the path out, or start it "
            "with ~/. If a folder really has that name, start with ./",
        )
    expanded = os.path.expanduser(path)  # noqa: PTH111
    return path if expanded == path else str(Path(expanded))


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise PydanticCustomError(
            "encoding", "Input should be a text encoding, such as utf-8, cp1252 or shift_jis"
        ) from error
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Number = BeforeValidator(_not_a_switch)

Bounded = AfterValidator(_not_huge)

Count = Annotated[int, Field(ge=0), Number, Bounded]
Size = Annotated[int, Field(ge=1), Number, Bounded]
Seed = Annotated[int, Field(ge=0, lt=2**63), Number]
Weight = Annotated[float, Field(ge=0), Number, Bounded]
Positive = Annotated[float, Field(gt=0), Number, Bounded]
Share = Annotated[float, Field(ge=0, lt=1), Number]
LOCATES = object()
"""Marks a type whose values say where something lies. In a key, what lies there counts instead."""
Location = Annotated[
    str, Field(min_length=1, max_length=2000), AfterValidator(_as_location), LOCATES
]
OnTheHub = Annotated[str, LOCATES]
"""A model's name on the hub, or its revision."""
Columns = dict[str, Annotated[str, Field(min_length=1)]]
"""The user's heading for each of our columns that a table names otherwise."""

Steps = Annotated[
    Count, Field(description="The number of optimiser steps. With 0, nothing is trained.")
]
SaveSteps = Annotated[
    Size, Field(description="The number of steps between validations and checkpoints.")
]
BatchSize = Annotated[
    Size, Field(description="The number of samples in one step, over all devices.")
]
LearningRate = Annotated[Positive, Field(description="The peak learning rate.")]
Clip = Annotated[Weight, Field(description="The largest gradient norm; 0 for no clipping.")]
Optimiser = Literal["adamw", "muon"]
RecipeName = Literal["fast", "original"]
DecayMethod = Literal["poly", "cos", "wsd"]


def warm_up_of(percent: int) -> Any:
    """Declares a warm-up that by default is a share of the steps, once their number is known."""
    return Field(default_factory=lambda of: None if of["epochs"] else of["steps"] * percent // 100)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _empty_section(cls, value: Any, info: Any) -> Any:
        """YAML reads a heading with nothing under it as null."""
        kind = cls.model_fields[info.field_name].annotation
        is_section = isinstance(kind, type) and issubclass(kind, Section)
        return {} if value is None and is_section else value

    def without(self, *names: str) -> dict[str, Any]:
        """Returns these settings, less those that a step does not read."""
        return self.model_dump(mode="json", exclude=set(names))


class Credited(Section):
    """Data whose terms are passed on. No step is given them, so they count in no model's key."""

    licence: Annotated[str | None, Field(exclude=True)] = None
    """The data's licence, such as `CC-BY-4.0`, for the model card and a pack."""
    citation: Annotated[str | None, Field(exclude=True)] = None
    """How the data is to be cited, for the model card and a pack."""


class Training(Section):
    """What the runner needs to know, for any model."""

    steps: Steps = 2000
    epochs: Positive | None = None
    """The number of passes over the training data, in place of `steps`. It may be a fraction."""
    save_steps: SaveSteps = 500
    learning_rate: LearningRate = 1e-3
    warmup_steps: Count | None = warm_up_of(8)
    """The number of steps over which the learning rate rises from 0. By default 8% of `steps`."""
    decay_method: DecayMethod = "cos"
    """How the rate falls after the warm-up: in a straight line (`poly`), or along a cosine. `wsd`
    holds it, and lets it fall in a line only at the end, so that a finished model can train on."""
    decay_share: Annotated[Positive, Field(le=1)] = 0.2
    """Under `wsd`, the share of `steps` over which the rate falls."""
    min_lr_ratio: Annotated[Weight, Field(le=1)] = 0.02
    """The last learning rate, as a share of the peak."""
    optimiser: Optimiser = "adamw"
    """`muon` orthogonalises the updates of the hidden matrices, and leaves the other weights to
    AdamW. Its steps take longer, and far fewer are needed."""
    weight_decay: Weight = 0.0
    """Each step shrinks the matrices by this times the learning rate."""
    clip: Clip = 1.0
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """The precision of matrix products in training steps; on a GPU, `fp32` means TF32. `auto` takes
    bf16 where the device and the model gain by it. Weights and validation are always fp32."""

    def in_steps(self, steps_an_epoch: float) -> Self:
        """Returns these settings with the steps that `epochs` comes to, and with their warm-up."""
        steps, warmup = self.steps, self.warmup_steps
        if self.epochs:
            steps = math.ceil(round(self.epochs * steps_an_epoch, 6)) or 1
        length = {"steps": steps, "epochs": None}
        if warmup is None:
            usual = type(self).model_fields["warmup_steps"]
            warmup = usual.get_default(call_default_factory=True, validated_data=length)
        return self.model_copy(update=length | {"warmup_steps": warmup})

    @property
    def decay_start(self) -> int:
        """Returns the number of steps after which the rate begins to fall."""
        warmup = self.warmup_steps or 0
        if self.decay_method != "wsd":
            return warmup
        return max(warmup, self.steps - max(1, round(self.decay_share * self.steps)))


@dataclass(frozen=True)
class Mistake:
    setting: str
    value: object
    reason: str
    involves: tuple[str, ...] = ()
    """The other settings of a conflict."""

    def __str__(self) -> str:
        shown = "" if self.value is ... else f" {self.value!r}"
        shown = shown if len(shown) < LONGEST_SHOWN else f"{shown[:LONGEST_SHOWN]}..."
        return f"{self.setting}:{shown} {self.reason}"
