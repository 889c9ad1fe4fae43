"""Downloads a model from the Hugging Face hub. It is the only step that needs the network."""

import shutil

import httpx2
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from surefoot.artifacts.job import Job
from surefoot.errors import UserError


def _first_of(files: list[str], name: str, revision: str) -> tuple[str, str]:
    try:
        return files[0], hf_hub_download(name, files[0], revision=revision)
    except RemoteEntryNotFoundError:
        if len(files) == 1:
            raise
        return _first_of(files[1:], name, revision)


def run(job: Job) -> None:
    """Each entry of the setting `files` lists the names that one file may have."""
    name, revision, section = (job.setting(key, str) for key in ("hub", "revision", "section"))
    with job.publish("download") as draft:
        for files in job.setting("files", list[list[str]]):
            try:
                file, cached = _first_of(files, name, revision)
            except (OSError, ValueError, httpx2.HTTPError) as error:
                raise UserError(
                    f"{section}.hub: {' or '.join(files)} of {name!r} at revision {revision!r} "
                    f"could not be downloaded ({str(error).splitlines()[0]}). Check the name and "
                    f"the network, or download it elsewhere and set {section}.path."
                ) from error
            shutil.copyfile(cached, draft.folder / file)
