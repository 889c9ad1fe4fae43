"""What the validation split decides: which checkpoint is kept, and the guidance scale."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from surefoot.evaluator.protocol import Replication
from surefoot.motion_lm.model import MotionModel

log = logging.getLogger(__name__)


def _of_motions(model: MotionModel, draw: Replication) -> dict[str, float]:
    """Scores generated motions. `distance` adds the distance to the text and that to the real
    motions.

    Strong guidance shortens the first and lengthens the second, so neither will do alone.
    """
    scores = draw.score(
        model.generate(draw.captions, draw.lengths, np.random.default_rng(draw.number))
    )
    return scores | {"distance": scores["mm_dist"] + math.sqrt(scores["fid"])}


def validation_scores(model: MotionModel, draw: Replication) -> dict[str, float]:
    scores = _of_motions(model, draw)
    if "caption" in model.usage.prompts:
        of_captions = draw.score_captions(model.caption(draw.clips))
        scores["distance"] += of_captions["mm_dist"]
        scores["caption_r_precision_3"] = of_captions["r_precision_3"]
    return scores


def with_best_guidance(
    model: MotionModel, scales: Sequence[float], draws: Sequence[Replication]
) -> MotionModel:
    def distance(guided: MotionModel) -> float:
        mean = fmean(_of_motions(guided, draw)["distance"] for draw in draws)
        log.info("guidance %g: validation distance %.3f", guided.usage.guidance, mean)
        return mean if math.isfinite(mean) else math.inf

    guided = [replace(model, usage=replace(model.usage, guidance=scale)) for scale in scales]
    return min(guided, key=distance) if len(guided) > 1 else guided[0]
