"""The settings of the motion dataset, and of the captures that it is built from."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

from surefoot.config.sections.base import (
    Columns,
    Credited,
    Encoding,
    Location,
    Positive,
    Section,
    Seed,
    Share,
    Size,
    one_or_more,
)
from surefoot.errors import UserError

BodyJoint = Literal[
    "head", "neck",
    "left_shoulder", "left_elbow", "left_wrist", "left_hip", "left_knee", "left_ankle", "left_toe",
    "right_shoulder", "right_elbow", "right_wrist", "right_hip", "right_knee", "right_ankle",
    "right_toe",
]  # fmt: skip
JointMap = dict[BodyJoint, str | None]
AnyCase = BeforeValidator(
    lambda value: value.lower().removeprefix("+") if isinstance(value, str) else value
)


def joint_map_in(value: object) -> object:
    """Reads a joint map from its file. The plan does so, so that an edit redoes the import."""
    if not isinstance(value, str):
        return value or {}
    from surefoot.files.yaml_files import read_yaml  # Images lack PyYAML, and get the content.

    try:
        return read_yaml(Path(os.path.expanduser(value)))[1] or {}  # noqa: PTH111
    except (OSError, ValueError, UserError) as error:
        raise PydanticCustomError(
            "file", "Input should be a YAML file ({why})", {"why": str(error)}
        ) from error


def _none_by_name(value: object) -> object:
    """Turns the text `none` into None, since YAML reads it as text."""
    return None if isinstance(value, str) and value.lower() in ("none", "") else value


class CaptureSettings(Section):
    up: Annotated[Literal["auto", "x", "y", "z", "-x", "-y", "-z"], AnyCase] = "auto"
    """The axis that points up. `auto` finds it for each file."""
    unit: Annotated[Literal["m", "cm", "mm", "in", "ft"] | Positive | None, AnyCase] = None
    """The files' unit of length: `m`, `cm`, `mm`, `in`, `ft`, or a number of metres. A take whose
    body is then not 0.5 to 2.6 m tall is rejected. By default any unit will do, as each body is
    scaled by its legs."""
    fps: Annotated[Positive, Field(ge=1, le=2000)] | None = None
    """The files' frame rate. By default each file's own, and 20 for `.npy`."""
    joint_map: Annotated[
        JointMap, BeforeValidator(joint_map_in, json_schema_input_type=JointMap | str)
    ] = {}
    """The files' names for joints such as `left_knee`, or a YAML file of them."""
    encoding: Encoding = "utf-8"
    """The encoding of the caption table, and of joint names and file names that are not UTF-8."""
    body_models: Location | None = None
    """A folder of SMPL, SMPL+H or SMPL-X body models as `.npz`. With it, the source's `.npz` files
    are read as SMPL parameters, such as AMASS's."""

    @property
    def joint_names(self) -> dict[str, str | None]:
        return {str(ours): theirs for ours, theirs in self.joint_map.items()}


class Source(Credited, CaptureSettings):
    path: Location
    """A folder of BVH, GLB, glTF or FBX files, [T, 22, 3] `.npy` joints or SMPL `.npz` files;
    searched in depth."""
    captions: Location | None = None
    """A table with the columns `id` and `caption`, and optionally `start`, `end` and `split`.
    Without one, the clips are described from their joints and their files' names."""
    columns: Columns = {}
    """The table's own headings for `id`, `caption`, `split`, and `start` and `end` in seconds,
    or `start_frame` and `end_frame`."""
    sheet: str | None = None
    """The sheet of a workbook that holds the captions, where several could."""
    split_column: Annotated[str | None, BeforeValidator(_none_by_name)] = "split"
    """The column that gives each clip's split, if the table has it. With `none`, surefoot makes
    the split."""
    prefix: Annotated[str, Field(pattern=r"^[\w.-]*$")] = ""
    """A prefix for each clip's id, where two sources have files of the same name."""


class HumanMl3dSettings(Section):
    repository: Location | None = None
    """A clone of HumanML3D's repository. With `amass` and `body_models`, the benchmark is built."""
    amass: Location | None = None
    """The folder into which AMASS's SMPL+H G downloads are unpacked."""
    body_models: Location | None = None
    """The folder into which the Extended SMPL+H model is unpacked."""

    @property
    def is_given(self) -> bool:
        return bool(self.repository or self.amass or self.body_models)


class DatasetSettings(Credited):
    path: Location | None = None
    """Your own dataset in HumanML3D's layout."""
    sources: Annotated[list[Source], one_or_more(Source)] = []
    """Raw captures, with their captions if they have any."""
    humanml3d: HumanMl3dSettings = HumanMl3dSettings()
    min_frames: Annotated[Size, Field(ge=8, le=98)] = 20
    """The fewest frames that a clip needs. Shorter clips are left out."""
    language: Annotated[str, Field(pattern=r"^(auto|[a-z]{2,3})$"), AnyCase] = "auto"
    """The captions' language, as a code such as `en` or `de`. Only English ones are mirrored,
    joined, or given to an English text encoder. `auto` judges each caption by its words."""
    mirror: bool = True
    """Whether to add each clip's mirror image, with left and right swapped in its English
    captions."""
    val_share: Annotated[Share, Field(gt=0)] = 0.05
    """The share of takes for validation."""
    test_share: Annotated[Share, Field(gt=0)] = 0.15
    """The share of takes for testing."""
    seed: Seed = 0
    """The seed that chooses the splits."""
    splits: Location | None = None
    """An earlier dataset's `drawn_splits.json`. Its takes keep their splits, and only the others
    draw one."""

    @property
    def is_given(self) -> bool:
        return bool(self.path or self.sources or self.humanml3d.is_given)
