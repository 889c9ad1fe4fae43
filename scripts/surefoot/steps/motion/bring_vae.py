"""Takes the VAE out of a checkpoint of MLD or MotionGPT3, or out of a model folder of ours."""

from pathlib import Path

from surefoot.artifacts.files import checksum
from surefoot.artifacts.job import Job
from surefoot.config.brought import checkpoint_or_ours
from surefoot.errors import UserError
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.codec import Codec
from surefoot.motion_lm.originals import in_layout_of, mld_vae
from surefoot.runner.weights import read_foreign


def _from_checkpoint(job: Job, path: Path, data: MotionData) -> Codec:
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


def run(job: Job, *, dataset: Path) -> None:
    data, path = (
        MotionData(job.read(dataset, "samples")),
        checkpoint_or_ours(job.setting("path", str))[0],
    )
    if path.name == "manifest.json":
        ours = job.read(path, "motion_model")
        ours.require("statistics", data.fingerprint)
        codec = Codec.of(ours, "vae")
    else:
        codec = _from_checkpoint(job, path, data)
    with job.publish("vae") as draft:
        codec.save(draft.folder)
        draft.facts = {"shape": codec.vae.shape.model_dump(), "statistics": data.fingerprint}
