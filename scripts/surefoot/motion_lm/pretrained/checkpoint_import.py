"""Reads the checkpoints of MLD and MotionGPT3, and checks that they suit the study."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.disk import checksum, read_json
from surefoot.errors import UserError
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.model import MotionModel, Usage
from surefoot.motion_lm.network.gpt2 import load_vocabulary
from surefoot.motion_lm.pretrained.originals import (
    NULL_CONDITION,
    in_layout_of,
    mld_vae,
    motiongpt3_network,
)
from surefoot.motion_lm.prompts.phrasings import OBJECTIVES, prompts_of
from surefoot.motion_lm.vae.codec import Codec
from surefoot.runner.weights import read_foreign


def codec_of_checkpoint(job: Job, path: Path, data: MotionData) -> Codec:
    with in_layout_of("MLD", path):
        vae = mld_vae(read_foreign(path), job.setting("heads", int))
    if (features := vae.skel_embedding.in_features) != data.skeleton.width:
        raise UserError(
            f"The VAE of {path} reads {features} features, and the dataset has "
            f"{data.skeleton.width}. Bring the one that was made for this skeleton."
        )
    job.inputs["checkpoint"] = checksum(path)
    job.notice(
        f"{path.name} holds no statistics, so the dataset's Mean.npy and Std.npy are taken to be "
        "those that it was trained with. If they are not, the row `vae` will show it."
    )
    return Codec(vae, data.statistics)


def model_of_checkpoint(job: Job, path: Path, gpt2: Path, codec: Codec) -> MotionModel:
    weights, vocabulary = read_foreign(path), load_vocabulary(gpt2)
    heads = read_json(gpt2 / "config.json")["n_head"]
    with in_layout_of("MotionGPT3", path):
        network = motiongpt3_network(weights, heads, job.setting("dropout", float))
    found = network.backbone.text.shape.vocab_size, network.head.input_proj.in_features
    if found != (vocabulary.size, codec.vae.shape.latent) or codec.vae.shape.architecture != "mld":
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
    usage = Usage(job.setting("latent_scale", float), prompts_of(list(OBJECTIVES)), 1)
    return MotionModel(network, codec, vocabulary, usage)
