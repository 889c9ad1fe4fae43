"""A made-up body model, takes in AMASS's format, and their joints by SMPL's own definition.

The inputs are dyed: reading a beta past the tenth, DMPL's coefficients or the hands, turning the
root about the origin, or taking another gender's model would each change the joints.
"""

import numpy as np
from scipy.linalg import expm

PARENTS = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
MIDDLE = {0: (-0.22, 0.03), 3: (-0.11, 0), 6: (0.03, 0.02), 9: (0.09, 0.03), 12: (0.3, -0.01)}
LEFT = {
    (1, 2): (0.06, -0.31, 0.01), (4, 5): (0.1, -0.69, 0.02), (7, 8): (0.09, -1.1, -0.03),
    (10, 11): (0.12, -1.16, 0.09), (13, 14): (0.08, 0.2, 0), (16, 17): (0.19, 0.24, -0.01),
    (18, 19): (0.45, 0.23, -0.03), (20, 21): (0.7, 0.24, -0.04),
}  # fmt: skip
VERTICES = 60


def body_model(seed, joints=52, betas=16):
    """A person in a T-pose, with Y up and the pelvis off the origin, as in SMPL."""
    rng, rest = np.random.default_rng(seed), np.zeros((joints, 3))
    for joint, place in (MIDDLE | {15: (0.38, 0.04)}).items():
        rest[joint, 1:] = place
    for pair, place in LEFT.items():
        rest[list(pair)] = place, np.multiply(place, (-1, 1, 1))
    regressor = 0.9 * np.eye(joints, VERTICES) + 0.1 * rng.dirichlet(np.ones(VERTICES), joints)
    parents = [2**32 - 1, *PARENTS[1:], *[20] * (joints - 22)]
    return {
        "v_template": np.linalg.pinv(regressor) @ (rest + rng.normal(0, 0.005, rest.shape)),
        "shapedirs": rng.normal(0, 0.002, (VERTICES, 3, betas)),
        "J_regressor": regressor,
        "kintree_table": np.array([parents, range(joints)], np.uint32),
        "posedirs": rng.normal(size=(VERTICES, 3, 9)),
    }


MODELS = {gender: body_model(seed) for seed, gender in enumerate(("male", "female", "neutral"))}


def save(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


def write_body_models(folder):
    for gender, model in MODELS.items():
        save(folder / "smplh" / gender / "model.npz", model)
        save(folder / "dmpls" / gender / "model.npz", {"eigvec": np.ones((VERTICES, 3, 8))})
    return folder


def take(seed, frames=240, rate=60.0, gender="male", joints=52):
    """Someone who sways and drifts, with Z up."""
    rng, seconds = np.random.default_rng(seed), np.arange(frames)[:, None] / rate
    poses = 0.2 * np.sin(seconds * rng.uniform(1, 5, 3 * joints) + rng.uniform(0, 6, 3 * joints))
    poses[:, 0] += np.pi / 2
    return {
        "poses": poses,
        "trans": seconds * (*rng.uniform(-0.6, 0.6, 2), 0) + (0.5, -1, 0.95),
        "betas": rng.normal(size=16),
        "dmpls": rng.normal(size=(frames, 8)),
        "gender": np.array(gender),
        "mocap_framerate": np.array(rate),
    }


def joints_of(take, model, frames=slice(None)):
    """[frames, 22, 3], through a chain of 4 x 4 transforms."""
    rest = model["J_regressor"] @ (
        model["v_template"] + model["shapedirs"][:, :, :10] @ take["betas"][:10]
    )
    poses = take["poses"][frames, :66].reshape(-1, 22, 3)
    transforms = np.tile(np.eye(4), (len(poses), 22, 1, 1))
    transforms[..., :3, :3] = expm(np.cross(np.eye(3), poses[:, :, None]))
    transforms[:, 0, :3, 3] = rest[0] + take["trans"][frames]
    for joint, parent in enumerate(PARENTS[1:], 1):
        transforms[:, joint, :3, 3] = rest[joint] - rest[parent]
        transforms[:, joint] = transforms[:, parent] @ transforms[:, joint]
    return transforms[..., :3, 3]
