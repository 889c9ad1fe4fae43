"""`surefoot generate` and `surefoot caption`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from surefoot.errors import UserError

FEWEST_FRAMES, MOST_FRAMES, MOST_CHARACTERS = 8, 196, 500


@Parameter(name="*")
@dataclass(frozen=True)
class Reading:
    """How clips and the rig are read, where it cannot be found out.

    Parameters
    ----------
    up
        The axis that points up: x, y, z, -x, -y or -z.
    fps
        A clip's frames a second. By default the file's own, and 20 for `.npy`.
    joint_map
        A YAML file with the skeleton's names for joints such as `left_knee`.
    encoding
        The encoding of joint names that are not UTF-8, such as shift_jis.
    body_models
        An SMPL-X, SMPL+H or SMPL model as `.npz`, or a folder of them, for clips that are SMPL
        parameters and for `--format smpl`.
    """

    up: Annotated[str, Parameter(allow_leading_hyphen=True)] = "auto"
    fps: float | None = None
    joint_map: str | None = None
    encoding: str = "utf-8"
    body_models: Annotated[str | None, Parameter(name=["--body-model", "--body-models"])] = None


def _run(command: str, reading: Reading, **request: Any) -> int:
    from pydantic import ValidationError

    from surefoot.artifacts.manifest import Artifact
    from surefoot.cli.locked import run_locked
    from surefoot.config.body_models import model_files
    from surefoot.config.scene_files import file_and_animation, linked_files
    from surefoot.use.requests import REQUESTS

    try:
        checked = REQUESTS[command](capture=asdict(reading), **request)
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][:2][-1]).replace("_", "-")
        raise UserError(f"--{option} {first['input']}: {first['msg']}.") from error
    folders = [Artifact.open(checked.model, "motion_model").folder]
    files = [file_and_animation(clip)[0] for clip in checked.clips]
    files += filter(None, [request.get("rig")])
    for file in files:
        if not file.is_file():
            raise UserError(f"{file} is not a file. Check the path.")
    files += [linked for file in files for linked in linked_files(file, "buffers", "images")]
    if body_models := checked.capture.body_models:
        files += [model.path for model in model_files(body_models)]
    if out := request.get("out"):
        out.mkdir(parents=True, exist_ok=True)
        folders.append(out)
    arguments = ["surefoot.use", command, checked.model_dump_json()]
    return run_locked(["cpu", "cuda"], arguments, folders, [*folders[0].iterdir(), *files])


def generate(
    model: Path,
    /,
    *,
    out: Path,
    text: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    after: Annotated[Path | None, Parameter(name="--continue")] = None,
    between: tuple[Path, Path] | None = None,
    frames: Annotated[int, Parameter(validator=Number(gte=FEWEST_FRAMES, lte=MOST_FRAMES))] = 80,
    count: Annotated[int, Parameter(validator=Number(gte=1, lte=1000))] = 1,
    seed: Annotated[int, Parameter(validator=Number(gte=0))] = 0,
    guidance: Annotated[float | None, Parameter(validator=Number(gte=1, lte=20))] = None,
    rig: Path | None = None,
    formats: Annotated[
        tuple[str, ...],
        Parameter(name="--format", consume_multiple=True, negative=(), show_default=False),
    ] = (),
    reading: Reading = Reading(),
) -> int:
    """Make motions for a text, continue a clip, or fill the gap between two.

    Writes files for each motion, and prints their paths.

    Example: `surefoot generate results/motion/model --text "a person walks" --out walks`

    Parameters
    ----------
    model
        A model's folder, such as `results/motion/model`.
    out
        The folder to write to.
    text
        What the body is to do.
    after
        A clip to go on from: BVH, GLB, glTF, FBX or `.npy`. `FILE/NAME` is one of its animations.
    between
        Two clips to join.
    frames
        New frames, at the dataset's rate: 20 a second for ours. At most 196, or 98 for a gap.
    count
        How many motions to make.
    seed
        The same seed gives the same motions.
    guidance
        How strictly to follow the text. By default what validation chose.
    rig
        A BVH, GLB, glTF or FBX file whose skeleton, and character, `bvh` and `glb` take.
    formats
        Any of bvh, glb, smpl, npy and gif. By default bvh, npy and gif.
    """
    from surefoot.use.requests import formats_in

    if [text, after, between].count(None) != 2:
        raise UserError("Give one of --text, --continue and --between.")
    if text is not None and not 0 < len(text := " ".join(text.split())) <= MOST_CHARACTERS:
        raise UserError(f"--text has {len(text)} characters. Give 1 to {MOST_CHARACTERS}.")
    if between and frames > MOST_FRAMES // 2:
        raise UserError(f"--frames is {frames}, and a gap has at most {MOST_FRAMES // 2}.")
    clips = [after] if after else list(between or [])
    return _run(
        "generate", reading, model=model, clips=clips, text=text, frames=frames, count=count,
        seed=seed, guidance=guidance, rig=rig, formats=formats_in(formats), out=out,
    )  # fmt: skip


def caption(model: Path, clip: Path, /, *more: Path, reading: Reading = Reading()) -> int:
    """Print what happens in a clip.

    Example: `surefoot caption results/motion/model take.bvh`

    Parameters
    ----------
    model
        A model's folder, such as `results/motion/model`.
    clip
        BVH, GLB, glTF, FBX, or `.npy` with joints or features.
    more
        Further clips. Each line then starts with its file.
    """
    return _run("caption", reading, model=model, clips=[clip, *more])
