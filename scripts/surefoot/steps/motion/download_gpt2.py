"""Downloads a GPT-2 from the Hugging Face hub. It is the only step that needs the network."""

import shutil

import httpx2
from huggingface_hub import hf_hub_download

from surefoot.artifacts.job import Job
from surefoot.config.brought import GPT2_FILES
from surefoot.errors import UserError


def run(job: Job) -> None:
    name, revision = job.setting("hub", str), job.setting("revision", str)
    with job.publish("download") as draft:
        for file in GPT2_FILES:
            try:
                cached = hf_hub_download(name, file, revision=revision)
            except (OSError, ValueError, httpx2.HTTPError) as error:
                raise UserError(
                    f"motion.text_model.hub: {file} of {name!r} at revision {revision!r} could not "
                    f"be downloaded ({str(error).splitlines()[0]}). Check the name and the "
                    "network, or download it elsewhere and set motion.text_model.path."
                ) from error
            shutil.copyfile(cached, draft.folder / file)
