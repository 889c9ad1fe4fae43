"""An `.npy` file of [frames, 22, 3] joints in HumanML3D's order."""

from pathlib import Path

import numpy as np

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap.formats.recording import Recording
from surefoot.mocap.skeleton import HUMANML3D


def read(path: Path, settings: CaptureSettings) -> Recording:
    try:
        joints = np.load(path, mmap_mode="r").astype(np.float64)
    except (ValueError, EOFError, AttributeError, TypeError) as error:
        raise UserError("it is not a NumPy array of numbers") from error
    if joints.shape[1:] != (22, 3) or not len(joints):
        raise UserError(f"its shape is {list(joints.shape)}, where [frames, 22, 3] is expected")
    if not np.isfinite(joints).all():
        raise UserError(f"frame {np.argmin(np.isfinite(joints).all((1, 2)))} is not finite")
    return Recording(joints, settings.fps or HUMANML3D.fps)
