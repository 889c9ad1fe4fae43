"""The benchmark's metrics on embeddings, and our measure of movement."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from surefoot.mocap.skeleton import Floats, Skeleton

TOP = 3
Indices = NDArray[np.int64]


def matching(texts: Floats, motions: Floats, pool: int) -> tuple[list[float], float]:
    """R-precision at 1 to 3, and MM-Dist, over consecutive pools; the remainder is dropped."""
    starts = range(0, len(texts) - pool + 1, pool)
    distances = np.stack([cdist(texts[i : i + pool], motions[i : i + pool]) for i in starts])
    # Sorting breaks ties by place, so that equal motions earn chance and no more.
    ranks = (distances.argsort(axis=2, kind="stable") == np.arange(pool)[:, None]).argmax(axis=2)
    precision = [float((ranks < top).mean()) for top in range(1, TOP + 1)]
    return precision, float(distances.diagonal(axis1=1, axis2=2).mean())


def fid(real: Floats, generated: Floats) -> float:
    """tr((AB)^½) is the sum of the singular values of A^½ B^½, which is real at any rank."""
    roots, spread = [], 0.0
    for embeddings in (real, generated):
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(embeddings, rowvar=False)))
        roots.append(vectors * np.sqrt(values.clip(0)))
        spread += values.sum()
    shared = np.linalg.svd(roots[0].T @ roots[1], compute_uv=False).sum()
    return max(0.0, float(((real.mean(0) - generated.mean(0)) ** 2).sum() + spread - 2 * shared))


def mean_pair_distance(embeddings: Floats, first: Indices, second: Indices) -> float:
    """Diversity for [motions, width]; MultiModality for [texts, generations, width]."""
    gaps = embeddings[..., first, :] - embeddings[..., second, :]
    return float(np.linalg.norm(gaps, axis=-1).mean())


def movement(clips: Sequence[Floats], skeleton: Skeleton) -> float:
    """The standard deviation over time of the local joint positions."""
    return float(np.mean([clip[:, skeleton.positions].std(0, dtype=np.float64) for clip in clips]))


def interval(values: Sequence[float]) -> dict[str, float]:
    half_width = 1.96 * np.std(values) / np.sqrt(len(values))
    return {"mean": float(np.mean(values)), "ci95": float(half_width)}
