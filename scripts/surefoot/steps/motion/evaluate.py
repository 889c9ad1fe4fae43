"""Scores the VAE and each stage on the test split, beside real, shuffled and frozen motions."""

import math
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from surefoot.artifacts.files import atomic, write_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.progress import Progress
from surefoot.errors import UserError
from surefoot.evaluator.embedding import Evaluator
from surefoot.evaluator.metrics import interval
from surefoot.evaluator.protocol import POOL, Replication, beats_chance, sizes
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.vae import Codec
from surefoot.runner.task import device_for

METRICS_FORMAT_VERSION = 1


def _replicate(
    draw: Replication, codec: Codec, models: dict[str, MotionModel], rng: np.random.Generator
) -> dict[str, dict[str, float]]:
    captions, lengths = [note.caption for note in draw.annotations], list(map(len, draw.clips))
    rows = draw.real_and_shuffled() | {"frozen": draw.frozen()}
    rows["vae"] = draw.score(codec.reconstruct(draw.clips, rng))
    return rows | {
        name: draw.score(m.generate(captions, lengths, rng)) for name, m in models.items()
    }


def run(
    job: Job, *, dataset: Path, evaluator: Path, vae: Path, stages: list[Path], metrics: Path
) -> None:
    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
    yardstick, autoencoder = job.read(evaluator, "evaluator"), job.read(vae, "vae")
    names, device = job.setting("stages", list[str]), device_for(job.machine)
    trained = {
        n: job.read(path, "motion_model", role=n) for n, path in zip(names, stages, strict=True)
    }
    for artifact in (autoencoder, *trained.values()):
        artifact.require("statistics", data.fingerprint)
    scorer, codec = Evaluator.of(yardstick), Codec.of(autoencoder)
    models = {name: MotionModel.of(artifact) for name, artifact in trained.items()}
    for network in (scorer.encoders, codec.vae, *(model.network for model in models.values())):
        network.to(device)

    replications, started = job.setting("replications", int), time.monotonic()
    progress = Progress("replication", replications)
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(1 if job.rehearsal else replications):
        draw, rng = (
            Replication(scorer, data, "test", number),
            np.random.default_rng([job.seed, number, 1]),
        )
        for row, values in _replicate(draw, codec, models, rng).items():
            for metric, value in values.items():
                if not math.isfinite(value):
                    raise UserError(
                        f"{row} gives a {metric} of {value}. Lower its guidance or rate."
                    )
                scores[row][metric].append(value)
        progress.update(number + 1)
    if job.rehearsal:
        times = replications / data.share_used("test")
        job.rehearsal.more_seconds += (time.monotonic() - started) * (times - 1)

    rows = {row: {m: interval(v) for m, v in values.items()} for row, values in scores.items()}
    protocol = sizes(len(data.splits["test"]))
    if protocol["pool_size"] < POOL:
        job.notice(
            f"The test split is so small that pools hold {protocol['pool_size']}, not {POOL}."
        )
    precision = {row: rows[row]["r_precision_1"]["mean"] for row in (names[-1], "shuffled")}
    if not beats_chance(precision[names[-1]], protocol):
        job.notice(
            f"The motion model is no better than its baseline: R-precision@1 is "
            f"{precision[names[-1]]:.3f}, and shuffled captions give {precision['shuffled']:.3f}. "
            "Train for more steps, or on more clips."
        )
    guidance = {name: model.usage.guidance for name, model in models.items()}
    result = {
        "format_version": METRICS_FORMAT_VERSION,
        "evaluator": yardstick.digest,
        "protocol": {
            "split": "test",
            "replications": replications,
            **protocol,
            "guidance": guidance,
        },
        "rows": rows,
    }
    with atomic(metrics) as partial:
        write_json(partial, result)
    with job.publish("scores") as draft:
        draft.facts = result
