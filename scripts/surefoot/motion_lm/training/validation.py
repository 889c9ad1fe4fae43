"""What the validation split decides: which checkpoint is kept, and the guidance scale."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from surefoot.disk.arrays import Floats, gathered
from surefoot.evaluator.protocol import Replication
from surefoot.motion_lm.model import MotionModel
from surefoot.runner.trainable import split

log = logging.getLogger(__name__)


class Answers(NamedTuple):
    """One rank's share of what a model makes of the validation split."""

    motions: Iterable[tuple[int, Floats]]
    captions: list[str]


def _of_motions(motions: Sequence[Floats], draw: Replication) -> dict[str, float]:
    """Scores generated motions. `distance` adds the distance to the text and that to the real
    motions.

    Strong guidance shortens the first and lengthens the second, so neither will do alone.
    """
    scores = draw.score(motions)
    return scores | {"distance": scores["mm_dist"] + math.sqrt(scores["fid"])}


def answers_of(model: MotionModel, draw: Replication, rank: int, ranks: int) -> Answers:
    rng, clips = np.random.default_rng(draw.number), draw.clips
    made = model.generated(draw.captions, draw.lengths, rng, rank, ranks)
    # What goes to no other rank may stay on disk.
    motions = list(made) if ranks > 1 else enumerate(gathered(made))
    own = [clips[row] for row in split(range(len(clips)), ranks)[rank]] if ranks > 1 else clips
    return Answers(motions, model.caption(own) if "caption" in model.usage.prompts else [])


def validation_scores(of_each_rank: Sequence[Answers], draw: Replication) -> dict[str, float]:
    scores = _of_motions(gathered(pair for each in of_each_rank for pair in each.motions), draw)
    if captions := [caption for each in of_each_rank for caption in each.captions]:
        of_captions = draw.score_captions(captions)
        scores["distance"] += of_captions["mm_dist"]
        scores["caption_r_precision_3"] = of_captions["r_precision_3"]
    return scores


def with_best_guidance(
    model: MotionModel, scales: Sequence[float], draws: Sequence[Replication]
) -> MotionModel:
    def distance(guided: MotionModel) -> float:
        distances = []
        for draw in draws:
            made = guided.generate(draw.captions, draw.lengths, np.random.default_rng(draw.number))
            distances.append(_of_motions(made, draw)["distance"])
        mean = fmean(distances)
        log.info("guidance %g: validation distance %.3f", guided.usage.guidance, mean)
        return mean if math.isfinite(mean) else math.inf

    guided = [replace(model, usage=replace(model.usage, guidance=scale)) for scale in scales]
    return min(guided, key=distance) if len(guided) > 1 else guided[0]
