"""The test split's scores over all replications, with their protocol, warnings and examples."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import EvaluatorFacts, SamplesFacts, ScoresFacts
from surefoot.artifacts.progress import Progress
from surefoot.captions.language import foreign_captions
from surefoot.config.sections.motion import ScoringSettings
from surefoot.disk import read_json, write_json
from surefoot.disk.fingerprints import Fingerprints
from surefoot.errors import UserError
from surefoot.evaluator.caption_metrics import REFERENCES_IN_WORDS, BertScore
from surefoot.evaluator.metrics import margin
from surefoot.evaluator.opening import AnyEvaluator, open_evaluator
from surefoot.evaluator.protocol import POOL, WITHOUT, Replication, beats_chance, departures, sizes
from surefoot.mocap.dataset.leaks import sharing_frames
from surefoot.mocap.features import recover_joints
from surefoot.mocap.samples import MotionData, Sample
from surefoot.mocap.seen import clean, fingerprints_of, matching, seen_elsewhere, with_mirrors
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.obedience.pairs import KINDS
from surefoot.motion_lm.obedience.scoring import kinds_shown, obedience
from surefoot.motion_lm.scoring.rows import Scoring
from surefoot.motion_lm.training.caption_states import read_states
from surefoot.motion_lm.vae.codec import Codec
from surefoot.runner.device import device_for
from surefoot.runner.weights import WEIGHTS
from surefoot.wording.score_files import write_scores
from surefoot.wording.scores import (
    BROUGHT,
    JACKKNIFE,
    STAGE_CHOSEN_BY,
    described,
    kept_validation,
)
from surefoot.wording.verdict import LEAST_MOVEMENT, left_out_samples

METRICS_FORMAT_VERSION = 1
EXAMPLES = 6
OBEDIENCE_SEEDS = 2  # for each replication


def _replicated(
    job: Job,
    scoring: Scoring,
    scorer: AnyEvaluator,
    data: MotionData,
    replications: int,
    *,
    jackknife: bool = True,
) -> dict[str, dict[str, list[float]]]:
    """Returns each replication's value, by row and metric."""
    progress = Progress("replication", replications)
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(1 if job.rehearsal else replications):
        with job.on_a_sample(data.share_used("test") / replications):
            rows = scoring.rows(Replication(scorer, data, "test", number, jackknife=jackknife))
        for row, values in rows.items():
            for metric, value in values.items():
                if not math.isfinite(value):
                    raise UserError(
                        f"{row} gives a {metric} of {value}. Lower its guidance or rate."
                    )
                scores[row][metric].append(value)
        progress.update(number + 1)
    return scores


def _described(drawn: dict[str, dict[str, list[float]]]) -> dict[str, dict[str, dict[str, float]]]:
    return {
        row: {m: described(m, each, margin(each)) for m, each in values.items() if WITHOUT not in m}
        for row, values in drawn.items()
    }


def _rows_of(trained: dict[str, Artifact]) -> dict[str, list[str]]:
    """Gives the models that have the same weights one row, and lists the others under its name."""
    alike = defaultdict(list)
    for name, model in trained.items():
        alike[model.manifest.checksums[WEIGHTS]].append(name)
    last = list(trained)[-1]
    rows = {last if last in names else names[0]: names for names in alike.values()}
    return {row: [name for name in names if name != row] for row, names in rows.items()}


def _chosen_steps(trained: dict[str, Artifact]) -> dict[str, tuple[int, int]]:
    """Returns the step that each stage hands on, with the number of its steps."""
    stages = {name: each for name, each in trained.items() if name != BROUGHT}
    found = {n: read_json(each.file("history.json"))["validations"] for n, each in stages.items()}
    return {n: (kept_validation(v, STAGE_CHOSEN_BY)[0], v[-1][0]) for n, v in found.items()}


def _sharing_frames(
    job: Job, data: MotionData, samples: Artifact, clips: Path | None
) -> set[Sample]:
    """A dataset that we built lists its leaks. Any other is searched."""
    if clips and samples.facts_as(SamplesFacts)["built_here"]:
        return with_mirrors(data, "test", sharing_frames(job.read(clips, "dataset")))
    return matching(data, "test", fingerprints_of(data, data.all_training_motions))


def _left_out(values: dict[str, list[float]]) -> dict[str, list[float]]:
    """Returns each metric's mean over the replications, without each group of takes in turn."""
    by_group = defaultdict(list)
    for name in sorted(name for name in values if WITHOUT in name):
        by_group[name.partition(WITHOUT)[0]].append(fmean(values[name]))
    return by_group


def _warn(job: Job, rows: dict[str, Any], last: str, data: MotionData) -> None:
    protocol = sizes(len(data.splits["test"]))
    if protocol["pool_size"] < POOL:
        job.notice(
            f"The test split is so small that pools hold {protocol['pool_size']}, not {POOL}."
        )
    ours, shuffled = (rows[row]["r_precision_1"]["mean"] for row in (last, "shuffled"))
    if not beats_chance(ours, data, "test"):
        job.notice(
            f"The motion model is no better than its baseline: R-precision@1 is {ours:.3f}, and "
            f"shuffled captions give {shuffled:.3f}. Train for more steps, or on more clips."
        )
    if (movement := rows[last]["movement"]["mean"]) < LEAST_MOVEMENT:
        job.notice(
            f"The generated motions are nearly frozen, whatever their R-precision: they move "
            f"{movement:.2f} times as much as real ones, and the VAE's reconstructions "
            f"{rows['vae']['movement']['mean']:.2f} times. Train the lower of the two for longer."
        )


def _examples(model: MotionModel, draw: Replication, seed: int) -> list[dict[str, Any]]:
    """Returns the report's examples: the first of a random order, so that none is picked."""
    captions, clips = draw.captions[:EXAMPLES], draw.clips[:EXAMPLES]
    generated = model.generate(captions, draw.lengths[:EXAMPLES], np.random.default_rng(seed))
    said = model.caption(clips) if "caption" in model.usage.prompts else [None] * len(clips)
    return [
        {"caption": caption, "said": words}
        | {
            name: recover_joints(clip, draw.data.skeleton).astype(float).round(3).tolist()
            for name, clip in (("real", real), ("generated", made))
        }
        for caption, words, real, made in zip(captions, said, clips, generated, strict=True)
    ]


def _kinds_left_out(data: MotionData) -> dict[str, str]:
    """Returns why each kind of pair is left out of `obedience`, if it is."""
    captions = [note.caption for sample in data.splits["train"] for note in sample.annotations]
    if foreign_captions(captions, data.language):
        return dict.fromkeys(KINDS, "the prompts are English, and the captions are not")
    shown = kinds_shown(map(data.clip, data.training_motions), data.skeleton)
    return {kind: "no two training clips differ in that way" for kind in KINDS if kind not in shown}


def evaluate(
    job: Job,
    dataset: Path,
    evaluator: Path,
    vae: Path,
    stages: list[Path],
    clips: Path | None,
    brought: Path | None,
    captions: Path | None,
    evaluator_captions: Path | None,
    bertscore: Path | None,
) -> None:
    samples, settings = job.read(dataset, "samples"), job.setting("scoring", ScoringSettings)
    whole = MotionData(samples, few=bool(job.rehearsal))
    stored_evaluator, autoencoder = job.read(evaluator, "evaluator"), job.read(vae, "vae")
    names, device = job.setting("stages", list[str]), device_for(job.machine)
    states, evaluator_states = read_states(job, captions, evaluator_captions)
    scorer = open_evaluator(stored_evaluator, evaluator_states)
    codec = Codec.for_dataset(autoencoder, whole)
    paths = ({BROUGHT: brought} if brought else {}) | dict(zip(names, stages, strict=True))
    trained = {name: job.read(path, "motion_model", role=name) for name, path in paths.items()}
    for each in trained.values():
        each.require("vae", autoencoder.digest)
    same_weights = _rows_of(trained)
    models = {name: MotionModel.of(trained[name], states) for name in same_weights}

    parts = {"model": trained[names[-1]], "vae": autoencoder, "evaluator": stored_evaluator}
    shared = _sharing_frames(job, whole, samples, clips)
    seen = seen_elsewhere(whole, "test", list(parts.values()))
    differences = departures(
        sizes(len(whole.all["test"])),
        settings.replications,
        stored_evaluator.facts_as(EvaluatorFacts),
        samples.facts_as(SamplesFacts),
    )
    if seen:
        differences.append("A brought model was trained on test takes.")
    left_out = shared | seen if differences else set()  # The published protocol stays as it is.
    data = clean(whole, "test", left_out)

    for network in (scorer.encoders, codec.vae, *(model.network for model in models.values())):
        network.to(device)
    similarity = None
    if bertscore:
        folder = job.read(bertscore, "download").folder
        similarity = BertScore(folder, settings.bertscore, data.all["test"], str(device))
    varied = {"last": names[-1:], "all": names, "none": []}[settings.multimodality]
    scoring = Scoring(codec, models, varied, similarity, job.seed)
    drawn = _replicated(job, scoring, scorer, data, settings.replications)
    rows = _described(drawn)
    _warn(job, rows, names[-1], data)
    lacking = _kinds_left_out(whole)
    with job.on_a_sample(1 / (seeds := OBEDIENCE_SEEDS * settings.replications)):
        kinds = [kind for kind in KINDS if kind not in lacking]
        obeyed = obedience(models[names[-1]], kinds, 1 if job.rehearsal else seeds)
    is_ours = samples.facts_as(SamplesFacts)["built_here"]
    built = job.read(clips, "dataset") if clips and is_ours else None
    protocol = {
        "split": "test",
        "model_labelled": bool(built and built.facts.get("is_model_labelled")),
        "obedience_left_out": lacking,
        "test_split": data.digest_of("test"),
        "replications": settings.replications,
        **sizes(len(data.splits["test"])),
        "share_frames_with_training": len(shared),
        "seen_by_brought": len(seen - shared),
        "unknown_training_data": [
            name
            for name in job.setting("brought", list[str])
            if not Fingerprints.read(parts[name].folder).is_whole
        ],
        "same_weights": {row: others for row, others in same_weights.items() if others},
        "chosen_steps": _chosen_steps(trained),
        "caption_references": REFERENCES_IN_WORDS,
        "unseen_samples": sum(
            any(data.is_unseen(note.caption) for note in sample.annotations)
            for sample in data.splits["test"]
        ),
        "guidance": {name: model.usage.guidance for name, model in models.items()},
        "bertscore": similarity
        and settings.bertscore.model_dump() | {"rescaled": similarity.is_rescaled},
        "comparable_with_published": not differences,
        "differences_from_published": differences,
    }
    result = ScoresFacts(
        format_version=METRICS_FORMAT_VERSION,
        evaluator=stored_evaluator.digest,
        protocol=protocol,
        rows=rows,
        obedience=obeyed,
    )
    if left_out:
        of_last = replace(scoring, models={names[-1]: models[names[-1]]}, with_multimodality=[])
        on_whole = _replicated(job, of_last, scorer, whole, settings.replications, jackknife=False)
        result["whole_test_split"] = _described(on_whole)
    note = (
        f"On {protocol['samples']:,} test samples, in pools of {protocol['pool_size']}, under "
        f"{'our own' if differences else 'the published'} protocol.{left_out_samples(protocol)} "
        f"Captions are scored against {REFERENCES_IN_WORDS}."
    )
    with job.publish("scores") as draft:
        write_scores(draft.folder / "metrics.json", result, "Motions", note)
        without_each = {row: _left_out(values) for row, values in drawn.items()}
        write_json(draft.folder / JACKKNIFE, {"format_version": 1, "rows": without_each})
        draw = Replication(scorer, data, "test", 0)
        write_json(draft.folder / "examples.json", _examples(models[names[-1]], draw, job.seed))
        draft.facts = result
