"""Finds the user's SMPL, SMPL+H and SMPL-X body models, by their headers and names."""

import re
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import UserError
from surefoot.files.npz import opened_zip, shapes_in
from surefoot.files.paths import visible_files

BODY_JOINTS, SMPLH_JOINTS, SMPLX_JOINTS = 22, 52, 55
ARRAYS = ("v_template", "shapedirs", "J_regressor", "kintree_table")
DEEPEST = 3  # folders, as in body_models/smplh/male/model.npz
GENDER = re.compile("female|male|neutral", re.IGNORECASE)


class ModelFile(NamedTuple):
    path: Path
    joints: int
    gender: str

    @property
    def is_smplx(self) -> bool:
        """SMPL and SMPL+H share their shape parameters, and SMPL-X has its own."""
        return self.joints == SMPLX_JOINTS


def gender_in(text: str) -> str:
    return str(["neutral", *GENDER.findall(text)][-1].lower())


def _joints_of(path: Path) -> int:
    """Returns the number of joints, or 0 for a file that is no body model, such as DMPL's."""
    with opened_zip(path, str(path)) as archive:
        shapes = shapes_in(archive, *ARRAYS)
    return max(shapes["kintree_table"], default=0) if len(shapes) == len(ARRAYS) else 0


def model_files(location: str) -> list[ModelFile]:
    """Returns the models in or under a folder, or the one that is named. SMPL+H comes first."""
    given = Path(location)
    if not given.exists():
        raise UserError(f"{given} does not exist. Relative paths start at {Path.cwd()}")
    files = [given] if given.is_file() else visible_files(given, DEEPEST)
    models = [
        ModelFile(path, joints, gender_in("/".join(path.parts[-2:])))
        for path in files
        if path.suffix.lower() == ".npz" and (joints := _joints_of(path)) >= BODY_JOINTS
    ]
    if not models:
        has_pickles = any(path.suffix.lower() == ".pkl" for path in files)
        raise UserError(
            f"{given} holds no body model as .npz, such as smplh/male/model.npz or SMPLX_MALE.npz"
            + (". Its .pkl files are not read, since a pickle can run code" if has_pickles else "")
        )
    return sorted(models, key=lambda model: model.joints != SMPLH_JOINTS)


def first_model(models: list[ModelFile], *genders: str, smplx: bool) -> Path | None:
    """Returns the model of the first of these genders that is there."""
    fitting = (m for g in genders for m in models if (m.gender, m.is_smplx) == (g, smplx))
    return next((model.path for model in fitting), None)
