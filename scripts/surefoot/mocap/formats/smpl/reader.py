"""An `.npz` file of SMPL, SMPL+H or SMPL-X parameters, such as AMASS's."""

from functools import cache
from pathlib import Path

from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.files.body_models import first_model, model_files
from surefoot.mocap.formats.recording import Recording
from surefoot.mocap.formats.smpl.body_model import body_model
from surefoot.mocap.formats.smpl.take import SmplTake

STAND_INS = {"male": ("neutral",), "female": ("neutral",), "neutral": ("female",)}
"""What serves where a gender's own model is missing. HumanML3D, too, takes neutral as female."""
_model_files = cache(model_files)


def read(path: Path, settings: CaptureSettings) -> Recording:
    if not settings.body_models:
        raise UserError("SMPL parameters need a body model. Name its folder with --body-models")
    take = SmplTake.read(path)
    if not (fps := settings.fps or take.fps):
        raise UserError("it has no `mocap_framerate`. Give its `fps`")
    family = "SMPL-X" if take.is_smplx else "SMPL or SMPL+H"
    models = _model_files(str(Path(settings.body_models).absolute()))
    model = first_model(models, take.gender, *STAND_INS[take.gender], smplx=take.is_smplx)
    if not model:
        raise UserError(
            f"it needs the {take.gender} {family} model, which {settings.body_models} lacks"
        )
    up = "z" if take.is_from_amass else None
    rig = "AMASS" if up else family
    return Recording(take.joints(body_model(model)), fps, rig, up=up, joints_are_certain=True)
