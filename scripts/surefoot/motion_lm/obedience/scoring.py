"""Scores a model on the pairs, by kind."""

from collections.abc import Collection, Iterable
from itertools import batched

import numpy as np

from surefoot.mocap.features import recover_joints
from surefoot.mocap.skeleton import Floats, Skeleton
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.obedience.body import Body
from surefoot.motion_lm.obedience.pairs import KINDS, Pair
from surefoot.wording.scores import described, students_margin

CLIPS_AT_ONCE = 250


def _body(clip: Floats, skeleton: Skeleton) -> Body:
    return Body(recover_joints(np.asarray(clip), skeleton), skeleton)


def kinds_shown(clips: Iterable[Floats], skeleton: Skeleton) -> list[str]:
    """Returns the kinds of which some two of the clips would pass a pair. No caption is read."""
    seen = {pair: np.zeros(0) for pairs in KINDS.values() for pair in pairs}

    def is_passed(pair: Pair, bodies: list[Body]) -> bool:
        measures = np.append(seen[pair], list(map(pair.measure, bodies))).round(2)
        seen[pair] = known = np.unique(measures)
        return bool(pair.rule(known[:, None], known).any())

    lacking = list(KINDS)
    for some in batched(clips, CLIPS_AT_ONCE):
        bodies = [_body(clip, skeleton) for clip in some]
        lacking = [k for k in lacking if not any(is_passed(pair, bodies) for pair in KINDS[k])]
        if not lacking:
            break
    return [kind for kind in KINDS if kind not in lacking]


def passes(model: MotionModel, pairs: list[Pair], seeds: int) -> Floats:
    """Returns [seeds, pairs]. A pair's two prompts get the same noise, as does every model."""
    skeleton, asked = model.skeleton, pairs * seeds
    lengths = [4 * round(pair.seconds * skeleton.fps / 4) for pair in asked]
    first, second = (
        model.generate([pair.prompt(side) for pair in asked], lengths, np.random.default_rng(0))
        for side in (0, 1)
    )
    passed = [
        pair.rule(*(pair.measure(_body(clip, skeleton)) for clip in clips))
        for pair, *clips in zip(asked, first, second, strict=True)
    ]
    return np.reshape(passed, (seeds, -1)).astype(float)


def obedience(
    model: MotionModel, kinds: Collection[str], seeds: int
) -> dict[str, dict[str, float]]:
    """Returns the share of pairs that pass for each kind, and the `mean` over the kinds."""
    if not kinds:
        return {}
    passed = passes(model, [pair for kind in kinds for pair in KINDS[kind]], seeds)
    ends = np.cumsum([len(KINDS[kind]) for kind in kinds])
    shares = {
        k: each.mean(1) for k, each in zip(kinds, np.split(passed, ends[:-1], 1), strict=True)
    }
    shares["mean"] = np.mean(list(shares.values()), 0)
    return {
        name: described("obedience", each.tolist(), students_margin(each.tolist()))
        for name, each in shares.items()
    }
