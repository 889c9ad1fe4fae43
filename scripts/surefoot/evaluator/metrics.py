"""The benchmark's metrics on embeddings, and measures of the motions themselves."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from surefoot.mocap.features import recover_joints
from surefoot.mocap.skeleton import Floats, Skeleton

ON_THE_FLOOR = 0.05  # metres above a clip's lowest point
Indices = NDArray[np.int64]


def matching(texts: Floats, motions: Floats, pool: int) -> tuple[Indices, Floats]:
    """Returns the rank and the distance of each text's own motion in its pool.

    Texts beyond the last whole pool are dropped.
    """
    starts = range(0, len(texts) - pool + 1, pool)
    distances = np.stack([cdist(texts[i : i + pool], motions[i : i + pool]) for i in starts])
    # Sorting breaks ties by place, so that equal motions earn chance and no more.
    ranks = (distances.argsort(axis=2, kind="stable") == np.arange(pool)[:, None]).argmax(axis=2)
    return ranks.ravel(), distances.diagonal(axis1=1, axis2=2).ravel()


def fid(real: Floats, generated: Floats) -> float:
    """Returns the Fréchet distance between two sets of embeddings.

    tr((AB)^½) is the sum of the singular values of A^½ B^½, which is real at any rank.
    """
    roots, spread = [], 0.0
    for embeddings in (real, generated):
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(embeddings, rowvar=False)))
        roots.append(vectors * np.sqrt(values.clip(0)))
        spread += values.sum()
    shared = np.linalg.svd(roots[0].T @ roots[1], compute_uv=False).sum()
    return max(0.0, float(((real.mean(0) - generated.mean(0)) ** 2).sum() + spread - 2 * shared))


def mean_pair_distance(embeddings: Floats, first: Indices, second: Indices) -> float:
    """Returns the diversity for [motions, width]; MultiModality for [texts, generations, width]."""
    gaps = embeddings[..., first, :] - embeddings[..., second, :]
    return float(np.linalg.norm(gaps, axis=-1).mean())


def movement(clips: Sequence[Floats], skeleton: Skeleton) -> float:
    """Returns the standard deviation over time of the local joint positions."""
    return float(np.mean([clip[:, skeleton.positions].std(0, dtype=np.float64) for clip in clips]))


def overall_mean(arrays: Iterable[Floats]) -> float:
    """Returns the mean of all the arrays' values, with one array in memory at a time."""
    total, count = np.sum([(each.sum(dtype=np.float64), each.size) for each in arrays], axis=0)
    return float(total / count)


def joint_error(real: Sequence[Floats], rebuilt: Sequence[Floats], skeleton: Skeleton) -> float:
    """Returns the MPJPE in millimetres: the mean distance of the joints, with the roots put
    together.
    """
    gaps = (
        recover_joints(a, skeleton) - recover_joints(b, skeleton)
        for a, b in zip(real, rebuilt, strict=True)
    )
    distances = (np.linalg.norm(gap - gap[:, :1], axis=-1) for gap in gaps)
    return 1000 * skeleton.metres * overall_mean(distances)


def foot_sliding(clips: Sequence[Floats], skeleton: Skeleton) -> float:
    """Returns `sliding_of_joints` for clips of features."""
    return sliding_of_joints((recover_joints(clip, skeleton) for clip in clips), skeleton)


def sliding_of_joints(motions: Iterable[Floats], skeleton: Skeleton) -> float:
    """Returns the stillest foot joint's speed along the floor while a foot is on it, in cm/s."""
    speeds = []
    for joints in motions:
        feet = joints[:, list(skeleton.contacts)] * skeleton.metres
        lowest = feet[1:, :, 1].min(1)
        stillest = np.linalg.norm(np.diff(feet[..., ::2], axis=0), axis=-1).min(1)
        speeds.append(stillest[lowest < lowest.min() + ON_THE_FLOOR])
    return 100 * skeleton.fps * float(np.concatenate(speeds).mean())


def margin(values: Sequence[float]) -> float:
    """Returns the half-width of the 95% interval, as the benchmark computes it."""
    return float(1.96 * np.std(values) / np.sqrt(len(values)))
