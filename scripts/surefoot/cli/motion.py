"""`surefoot generate` and `surefoot caption`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from surefoot.errors import UserError
from surefoot.use.limits import FEWEST_FRAMES, MOST_FRAMES, STANDARD_INPUT, checked_text

Device = Literal["auto", "cpu", "cuda"]
Frames = Annotated[int | None, Parameter(validator=Number(gte=FEWEST_FRAMES, lte=MOST_FRAMES))]


@Parameter(name="*")
@dataclass(frozen=True)
class Reading:
    """How clips and the rig are read, where it cannot be found out.

    Parameters
    ----------
    up
        The axis that points up: x, y, z, -x, -y or -z.
    fps
        A given clip's frames a second. By default the file's own, and 20 for `.npy`.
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


def new_file(option: str, path: Path, *suffixes: str) -> Path:
    """Returns the folder of a file that is yet to be written."""
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{option} is {path}. Name a file that ends in {' or '.join(suffixes)}.")
    if path.exists():
        raise UserError(f"{path} exists, and would be lost. Remove it, or name a new file.")
    return path.parent


def _refuse_idle(reading: Reading, *, has_clips: bool, has_rig: bool, writes_smpl: bool) -> None:
    if reading.fps and not has_clips:
        raise UserError(
            "--fps says how a clip is read, and none is given. For what is written, use --out-fps."
        )
    if (reading.up != "auto" or reading.joint_map) and not (has_clips or has_rig):
        raise UserError(
            "--up and --joint-map say how a clip or a rig is read, and none is given. Leave them "
            "out."
        )
    if reading.body_models and not (has_clips or writes_smpl):
        raise UserError(
            "--body-model serves a clip of SMPL parameters, or --format smpl. Add one, or leave it "
            "out."
        )


def _run(command: str, reading: Reading, written_in: list[Path | None], **request: Any) -> int:
    from pydantic import ValidationError

    from surefoot.artifacts import Artifact
    from surefoot.cli.locked import environments_for, run_locked
    from surefoot.files.body_models import model_files
    from surefoot.files.paths import clip_files
    from surefoot.files.scenes import file_and_animation, linked_files
    from surefoot.use.requests import REQUESTS

    try:
        checked = REQUESTS[command](capture=asdict(reading), **request)
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][:2][-1]).replace("_", "-")
        raise UserError(f"--{option} {first['input']}: {first['msg']}.") from error
    folders = [Artifact.open(checked.model, "motion_model").folder]
    files = [file_and_animation(clip)[0] for clip in checked.clips]
    files += filter(None, map(request.get, ("rig", "prompts", "timeline", "path")))
    if command == "caption":
        folders += filter(Path.is_dir, files)
        files = [
            each
            for path in files
            for each in (clip_files(str(path), reading.body_models) if path.is_dir() else [path])
        ]
    files = [file for file in files if str(file) != STANDARD_INPUT]
    for file in files:
        if not file.is_file():
            raise UserError(f"{file} is not a file. Check the path.")
    files += [linked for file in files for linked in linked_files(file, "buffers", "images")]
    if body_models := checked.capture.body_models:
        files += [model.path for model in model_files(body_models)]
    for folder in filter(None, written_in):
        folder.mkdir(parents=True, exist_ok=True)
        folders.append(folder)
    # Unlike pydantic, `json` keeps a file's name that is not UTF-8.
    arguments = ["surefoot.use", command, json.dumps(checked.model_dump(), default=str)]
    names, gpu = environments_for(checked.device)
    return run_locked(names, arguments, folders, [*folders[0].iterdir(), *files], gpu=gpu)


def generate(
    model: Path,
    /,
    *,
    out: Path | None = None,
    text: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    prompts: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    timeline: Path | None = None,
    path: Path | None = None,
    edit: Path | None = None,
    span: tuple[float, float] | None = None,
    after: Annotated[Path | None, Parameter(name="--continue")] = None,
    between: tuple[Path, Path] | None = None,
    frames: Frames = None,
    count: Annotated[int, Parameter(validator=Number(gte=1, lte=1000))] = 1,
    seed: Annotated[int, Parameter(validator=Number(gte=0))] = 0,
    guidance: Annotated[float | None, Parameter(validator=Number(gte=1, lte=20))] = None,
    loop: Annotated[bool, Parameter(negative=())] = False,
    root_motion: Literal["pelvis", "root", "none"] = "pelvis",
    out_fps: float | None = None,
    together: Path | None = None,
    rig: Path | None = None,
    formats: Annotated[
        tuple[str, ...],
        Parameter(name="--format", consume_multiple=True, negative=(), show_default=False),
    ] = (),
    device: Device = "auto",
    reading: Reading = Reading(),
) -> int:
    """Make motions for texts, a timeline or a path; continue, join or edit clips.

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
    prompts
        A file with a text in each line, or a table with `text`, and optionally `name`, `frames`,
        `seed`, `guidance`, `loop`, `root_motion` and `out_fps`. `-` answers lines as they come.
    timeline
        A table with `text` and `seconds`, whose rows become one take.
    path
        A table with `x` and `z` in metres, and optionally `seconds`, for the root to follow.
    edit
        A clip whose `--span` is made anew from `--text`.
    span
        Its start and end, in seconds.
    after
        A clip to go on from: BVH, GLB, glTF, FBX or `.npy`. `FILE/NAME` is one of its animations.
    between
        Two clips to join.
    frames
        New frames, at the dataset's rate: 20 a second for ours. By default 80, or as long as a
        path takes. At most 196, or 98 for a gap without a text.
    count
        How many motions to make.
    seed
        The same seed gives the same motions.
    guidance
        How strictly to follow the text. By default the model's own scale.
    loop
        Make a cycle whose end is its beginning: of `--frames`, or as long as closes best.
    root_motion
        What carries the travel: the pelvis, the rig's root bone, or nothing, for a motion in place.
    out_fps
        The frames a second of what is written. By default the rig's, or 20.
    together
        A new `.glb` file for all rows of `--prompts`, as named animations of one character.
    rig
        A BVH, GLB, glTF or FBX file whose skeleton, and character, `bvh` and `glb` take.
    formats
        Any of bvh, glb, smpl, npy and gif. By default bvh, npy and gif.
    device
        Where to compute. By default on a GPU, if the machine has one.
    """
    from surefoot.use.requests import formats_in

    of_texts, of_clips = (
        [f"--{name}" for name, value in group.items() if value is not None]
        for group in (
            {"text": text, "prompts": prompts, "timeline": timeline},
            {"continue": after, "between": between, "edit": edit, "path": path},
        )
    )
    if not of_texts and not (after or between or edit):
        raise UserError("Give one of --text, --prompts, --timeline, --continue and --between.")
    if bool(edit) != bool(span) or (edit and text is None):
        raise UserError("An edit needs all of --edit CLIP, --span START END and --text.")
    clips = list(between or filter(None, [after, edit]))
    for clash in (
        of_texts,
        of_clips,
        of_texts + of_clips if clips and text is None else [],
        ["--frames", "--edit" if edit else "--timeline"] if frames and (edit or timeline) else [],
        ["--loop", *of_clips, *of_texts[: bool(timeline)]] if loop else [],
    ):
        if len(clash) > 1:
            raise UserError(f"{' and '.join(clash)} do not go together. Leave one out.")
    text = None if text is None else checked_text(text, "--text")
    if between and not text and (frames or 0) > MOST_FRAMES // 2:
        raise UserError(f"--frames is {frames}, and a gap has at most {MOST_FRAMES // 2}.")
    if together and (not prompts or str(prompts) == STANDARD_INPUT):
        raise UserError("--together needs a file of --prompts, whose rows it puts together.")
    if not out and (formats or not together):
        raise UserError("Name the folder to write to with --out.")
    _refuse_idle(
        reading, has_clips=bool(clips), has_rig=bool(rig), writes_smpl="smpl" in formats_in(formats)
    )
    options = {"frames": frames, "seed": seed, "guidance": guidance, "loop": loop}
    return _run(
        "generate",
        reading,
        [out, together and new_file("--together", together, ".glb")],
        options=options | {"root_motion": root_motion, "out_fps": out_fps},
        together=together,
        model=model,
        clips=clips,
        text=text,
        prompts=prompts,
        timeline=timeline,
        path=path,
        span=span,
        count=count,
        rig=rig,
        formats=formats_in(formats),
        device=device,
        out=out,
    )


def caption(
    model: Path,
    clip: Path,
    /,
    *more: Path,
    out: Path | None = None,
    device: Device = "auto",
    reading: Reading = Reading(),
) -> int:
    """Print what happens in a clip.

    Example: `surefoot caption results/motion/model take.bvh`

    Parameters
    ----------
    model
        A model's folder, such as `results/motion/model`.
    clip
        BVH, GLB, glTF, FBX, or `.npy` with joints or features; or a folder of them.
    more
        Further clips or folders. Each line then starts with its file.
    out
        A new `.csv` or `.tsv` file to write instead, which a source takes as its `captions`.
    device
        Where to compute. By default on a GPU, if the machine has one.
    """
    folder = out and new_file("--out", out, ".csv", ".tsv")
    return _run(
        "caption", reading, [folder], model=model, clips=[clip, *more], device=device, out=out
    )
