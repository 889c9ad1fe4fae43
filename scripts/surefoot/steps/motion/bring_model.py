"""Makes MotionGPT3's checkpoint, or a model folder of ours, what stage 1 starts from."""

from dataclasses import replace
from pathlib import Path

from surefoot.artifacts.files import checksum, read_json
from surefoot.artifacts.job import Job
from surefoot.config.brought import checkpoint_or_ours
from surefoot.errors import UserError
from surefoot.motion_lm.codec import Codec
from surefoot.motion_lm.gpt2 import load_vocabulary
from surefoot.motion_lm.model import MotionModel, Usage
from surefoot.motion_lm.originals import NULL_CONDITION, in_layout_of, motiongpt3_network
from surefoot.motion_lm.phrasings import TASKS, prompts_of
from surefoot.runner.weights import read_foreign


def _from_checkpoint(job: Job, path: Path, gpt2: Path, codec: Codec) -> MotionModel:
    weights, vocabulary = read_foreign(path), load_vocabulary(gpt2)
    heads = read_json(gpt2 / "config.json")["n_head"]
    with in_layout_of("MotionGPT3", path):
        network = motiongpt3_network(weights, heads, job.setting("dropout", float))
    found = network.backbone.text.shape.vocab_size, network.head.input_proj.in_features
    if found != (vocabulary.size, codec.vae.shape.latent) or codec.vae.shape.frames_per_latent:
        raise UserError(
            f"{path} has {found[0]} text ids and latents of {found[1]}, but the text model has "
            f"{vocabulary.size} and the VAE {codec.vae.shape.latent}. Bring those that it was "
            "trained with."
        )
    if NULL_CONDITION not in weights:
        job.notice(
            f"{path.name} was trained without guidance. Score it with a stage's `guidance: 1`."
        )
    job.inputs["checkpoint"] = checksum(path)
    usage = Usage(job.setting("latent_scale", float), prompts_of(list(TASKS)), 1)
    return MotionModel(network, codec, vocabulary, usage)


def run(job: Job, *, vae: Path, gpt2: Path | None = None) -> None:
    """`gpt2` is a file of the folder whose tokenizer a checkpoint lacks."""
    autoencoder, path = job.read(vae, "vae"), checkpoint_or_ours(job.setting("path", str))[0]
    if gpt2:
        model, depth = _from_checkpoint(job, path, gpt2.parent, Codec.of(autoencoder)), 0
    else:
        ours = job.read(path, "motion_model")
        model, depth = (
            replace(MotionModel.of(ours), codec=Codec.of(autoencoder)),
            ours.facts["stages"],
        )
    with job.publish("motion_model") as draft:
        draft.facts = model.save(draft.folder) | {"stages": depth, "vae": autoencoder.digest}
