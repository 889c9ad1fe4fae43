"""A stage from start to end: its starting point, its training and the choice of its guidance."""

from dataclasses import replace
from pathlib import Path
from statistics import median_low

import numpy as np

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import LatentFacts, MotionModelFacts, VaeFacts
from surefoot.captions.text_encoder import TextEncoder
from surefoot.config.sections.motion import HeadSettings, Stage, VaeShape
from surefoot.disk.fingerprints import Fingerprints
from surefoot.errors import UserError
from surefoot.evaluator.opening import open_evaluator
from surefoot.evaluator.protocol import Replication
from surefoot.mocap.describing.attributes import VALUES
from surefoot.mocap.samples import MotionData
from surefoot.mocap.seen import clean, fingerprints_of, seen_elsewhere
from surefoot.motion_lm.model import MotionModel, Network, Usage
from surefoot.motion_lm.network.gpt2 import load_gpt2
from surefoot.motion_lm.prompts.phrasings import prompts_of
from surefoot.motion_lm.prompts.vocabulary import Vocabulary
from surefoot.motion_lm.training.caption_states import read_states
from surefoot.motion_lm.training.replay import REPLAYED_CLIPS, Replay
from surefoot.motion_lm.training.spliced_clips import SplicedClips
from surefoot.motion_lm.training.stage import StageTraining
from surefoot.motion_lm.training.validation import with_best_guidance
from surefoot.motion_lm.vae.codec import Codec
from surefoot.motion_lm.vae.latents import EncodedPieces
from surefoot.runner.device import device_for
from surefoot.runner.loop import reseed
from surefoot.runner.training import train

GUIDANCE_DRAWS = 3
REHEARSED_CLIPS = 96


def _starting_point(
    job: Job, start: Artifact, vae: Artifact, latents: Artifact, encoder: TextEncoder | None
) -> MotionModel:
    """Returns the model before this stage. It keeps its latents' scale for life."""
    if start.manifest.kind == "motion_model":
        start.require("vae", vae.digest)
        model = MotionModel.of(start)
        encoders = (each and each.digest for each in (model.text_encoder, encoder))
        if len(set(encoders)) > 1:
            raise UserError(f"{start.folder} has another text encoder than this stage was given.")
        return replace(model, text_encoder=encoder)
    head, shape = job.setting("model", HeadSettings), VaeShape(**vae.facts_as(VaeFacts)["shape"])
    start.check_files()
    reseed(job.seed)
    text = load_gpt2(start.folder, head.dropout)
    network = Network(text, head, shape, encoder.width if encoder else 0, VALUES)
    usage = Usage(latents.facts_as(LatentFacts)["scale"], prompts={}, guidance=1)
    return MotionModel(network, Codec.of(vae), Vocabulary.of(start), usage, encoder)


def _replay(job: Job, model: MotionModel) -> Replay:
    count = REHEARSED_CLIPS if job.rehearsal else REPLAYED_CLIPS
    model.network.to(device_for(job.machine))
    with job.on_a_sample(count / REPLAYED_CLIPS):
        return Replay.generate(model, count, np.random.default_rng(job.seed))


def train_stage(
    job: Job,
    start: Path,
    dataset: Path,
    vae: Path,
    latents: Path,
    evaluator: Path,
    check: Path,
    captions: Path | None,
    evaluator_captions: Path | None,
    spliced: Path | None,
) -> None:
    settings, samples = job.setting("stage", Stage), job.read(dataset, "samples")
    before, autoencoder = job.read(start, "text_model", "motion_model"), job.read(vae, "vae")
    encoded, stored_evaluator = job.read(latents, "latents"), job.read(evaluator, "evaluator")
    encoded.require("vae", autoencoder.digest)
    encoded.require("dataset", samples.digest)
    job.read(check, "evaluator_check").require("evaluator", stored_evaluator.digest)
    if of_splices := job.read(spliced, "spliced_clips") if spliced else None:
        of_splices.require("vae", autoencoder.digest)
    states, evaluator_states = read_states(job, captions, evaluator_captions)
    encoder = TextEncoder.of(states).knowing(states) if states else None

    model = _starting_point(job, before, autoencoder, encoded, encoder)
    replay = _replay(job, model) if settings.replay_share and settings.steps else None
    data = MotionData(samples, few=bool(job.rehearsal))
    if seen := seen_elsewhere(data, "val", [before, autoencoder, stored_evaluator]):
        job.notice(f"Validation leaves out {len(seen):,} samples that a brought model trained on.")
        data = clean(data, "val", seen)
    network, scale = model.network, model.usage.latent_scale
    model = replace(
        model,
        codec=model.codec.fitted_to(data) if settings.steps else model.codec,
        usage=Usage(scale, prompts_of(settings.tasks), median_low(settings.guidance)),
        text_encoder=replay.text_encoder if replay else encoder,
    )
    if cut := model.vocabulary.cut_captions(settings.tasks, data.all["train"]):
        job.notice(
            f"{len(cut)} training caption(s), such as that of {next(iter(cut.values()))}, do not "
            f"fit into {model.vocabulary.longest} tokens with their prompt, and lose their ends. "
            "Shorten them, or give each action a row with its own `start` and `end`."
        )
    pieces, scorer = EncodedPieces.of(encoded), open_evaluator(stored_evaluator, evaluator_states)
    validation = Replication(scorer, data, "val", 0)
    # A stage draws its own batches, or it would repeat those of the stage before.
    depth = 1 + (
        before.facts_as(MotionModelFacts)["stages"] if before.manifest.kind == "motion_model" else 0
    )
    seed = int(np.random.SeedSequence([job.seed, depth]).generate_state(1)[0])
    spliced_clips = SplicedClips.of(of_splices) if of_splices else None
    trainable = StageTraining(model, settings, pieces, validation, seed, spliced_clips, replay)
    trained = train(trainable, settings, job)
    network.eval().to(device_for(job.machine))
    draws = [
        Replication(scorer, data, "val", 1 + n)
        for n in range(1 if job.rehearsal else GUIDANCE_DRAWS)
    ]
    with job.on_a_sample(data.share_used("val") / GUIDANCE_DRAWS):
        model = with_best_guidance(model, settings.guidance, draws)
    # The model holds its VAE, and so all that the VAE has seen.
    fingerprints = Fingerprints.read(autoencoder.folder)
    fingerprints |= fingerprints_of(data) if trained.steps else Fingerprints()
    if before.manifest.kind == "motion_model":
        fingerprints |= Fingerprints.read(before.folder)
    with job.publish("motion_model") as draft:
        trained.record_in(draft)
        fingerprints.save(draft.folder)
        draft.facts = MotionModelFacts(
            **model.save(draft.folder),
            stages=depth,
            prediction=network.settings.prediction,
            has_text_encoder=bool(encoder),
            has_attribute_classifier=bool(network.head.classifier),
            vae=autoencoder.digest,
            parameters=sum(weight.numel() for weight in network.parameters()),
        )
