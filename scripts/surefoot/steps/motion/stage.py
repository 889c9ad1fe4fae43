"""Trains one stage, from the text model or from the stage before."""

from pathlib import Path

import numpy as np

from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import HeadSettings, Stage
from surefoot.evaluator.embedding import Evaluator
from surefoot.evaluator.protocol import Replication
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.gpt2 import load_gpt2
from surefoot.motion_lm.model import MotionModel, Network, Usage
from surefoot.motion_lm.phrasings import motion_prompt
from surefoot.motion_lm.stage import StageTraining
from surefoot.motion_lm.vae import Codec
from surefoot.motion_lm.vocabulary import Vocabulary
from surefoot.runner.loop import reseed
from surefoot.runner.training import train


def _starting_point(
    job: Job, start: Artifact, vae: Artifact, latents: Artifact
) -> tuple[Network, float]:
    """With the scale of its latents, which a network keeps for life."""
    if start.manifest.kind == "motion_model":
        start.require("vae", vae.digest)
        model = MotionModel.of(start)
        return model.network, model.usage.latent_scale
    head = job.setting("model", HeadSettings)
    start.check_files()
    reseed(job.seed)
    network = Network(load_gpt2(start.folder, head.dropout), head, vae.facts["shape"]["width"])
    return network, latents.facts["scale"]


def run(
    job: Job, *, start: Path, dataset: Path, vae: Path, latents: Path, evaluator: Path, check: Path
) -> None:
    settings, samples = job.setting("stage", Stage), job.read(dataset, "samples")
    before, autoencoder = job.read(start, "text_model", "motion_model"), job.read(vae, "vae")
    encoded, yardstick = job.read(latents, "latents"), job.read(evaluator, "evaluator")
    encoded.require("vae", autoencoder.digest)
    encoded.require("dataset", samples.digest)
    job.read(check, "evaluator_check").require("evaluator", yardstick.digest)

    network, scale = _starting_point(job, before, autoencoder, encoded)
    usage = Usage(scale, motion_prompt(list(settings.tasks)), settings.guidance)
    model = MotionModel(network, Codec.of(autoencoder), Vocabulary.of(before), usage)
    data = MotionData(samples, few=bool(job.rehearsal))
    pieces = np.load(encoded.file("distributions.npy")), np.load(encoded.file("frame_counts.npy"))
    validation = Replication(Evaluator.of(yardstick), data, "val", 0)
    # A stage draws its own batches, or it would repeat those of the stage before.
    depth = before.facts.get("stages", 0) + 1
    seed = int(np.random.SeedSequence([job.seed, depth]).generate_state(1)[0])
    trained = train(StageTraining(model, settings, pieces, validation, seed), settings, job)
    with job.publish("motion_model") as draft:
        trained.record_in(draft)
        draft.facts = model.save(draft.folder) | {
            "stages": depth,
            "vae": autoencoder.digest,
            "statistics": data.fingerprint,
            "parameters": sum(weight.numel() for weight in network.parameters()),
        }
