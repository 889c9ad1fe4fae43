"""Opens the model and the files that a request names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from surefoot.artifacts.manifest import Artifact
from surefoot.config.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap.capture import features_of, read_capture
from surefoot.mocap.hierarchy import UnknownJointsError
from surefoot.mocap.plausibility import check_root
from surefoot.mocap.samples import UNIT
from surefoot.mocap.skeleton import HUMANML3D, Floats, Skeleton
from surefoot.motion_lm.model import MotionModel


def open_model(folder: Path, use: str) -> MotionModel:
    model = MotionModel.of(Artifact.open(folder, "motion_model"))
    if use not in model.usage.prompts:
        raise UserError(
            f"The model in {folder} was not trained on the task `{use}`. Take a later stage's, "
            "such as results/motion/model, or add the task to its stage."
        )
    return model


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnknownJointsError as error:
        raise UserError(
            f"{path} cannot be used: {error}. Fill in the lines below, save them as a file, and "
            f"pass it as --joint-map.\n\n{error.template}"
        ) from error
    except UserError as error:
        raise UserError(f"{path} cannot be used: {error}.") from error


def _stored_features(path: Path, skeleton: Skeleton) -> Floats | None:
    if path.suffix.lower() != ".npy" or not path.is_file():
        return None
    try:
        array = np.load(path).astype(np.float32)
    except (ValueError, EOFError, AttributeError, TypeError) as error:
        raise UserError("it is not a NumPy array of numbers") from error
    if not np.isfinite(array).all():
        raise UserError("it holds values that are not finite")
    return array if array.shape[1:] == (skeleton.width,) else None


def read_clip(path: Path, settings: CaptureSettings, skeleton: Skeleton) -> Floats:
    """Features, made as the dataset's were."""
    with naming(path):
        clip = _stored_features(path, skeleton)
        if clip is None and skeleton != HUMANML3D:
            raise UserError(f"this model reads only features, [frames, {skeleton.width}] in .npy")
        if clip is None:
            joints, _, _, file_fps = read_capture(path, settings)
            check_root(joints, 0, file_fps)
            clip = features_of(joints) if len(joints) > 1 else joints[1:]
        if len(clip) < UNIT:
            raise UserError(
                f"it has {len(clip)} frames at {skeleton.fps:g} fps, and {UNIT} are needed"
            )
        return clip
