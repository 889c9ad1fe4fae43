"""Trains the VAE."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.config.motion import VaeSettings, VaeShape
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.codec import Codec, new_vae
from surefoot.motion_lm.vae_training import Reconstruction
from surefoot.runner.loop import reseed
from surefoot.runner.training import train


def run(job: Job, *, dataset: Path) -> None:
    settings = job.setting("vae", VaeSettings)
    data = MotionData(job.read(dataset, "samples"), few=bool(job.rehearsal))
    shape = VaeShape(**settings.model_dump(include=set(VaeShape.model_fields)))
    reseed(job.seed)
    vae = new_vae(shape, data.skeleton.width, settings.dropout)
    trained = train(Reconstruction(vae, data, settings, job.seed), settings, job)
    with job.publish("vae") as draft:
        Codec(vae, data.statistics).save(draft.folder)
        trained.record_in(draft)
        draft.facts = {"shape": shape.model_dump(), "statistics": data.fingerprint}
