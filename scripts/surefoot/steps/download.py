"""Downloads a model from the Hugging Face hub. It is the only step that needs the network."""

import re
import shutil
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from surefoot.artifacts.job import Job
from surefoot.errors import UserError

FAULTS = OSError, ValueError, httpx2.HTTPError


def commit_of(name: str, revision: str) -> str:
    """The hub's cache keeps each file in a folder that is named for its commit."""
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except FAULTS as error:
        raise UserError(str(error).splitlines()[0]) from error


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
    commit = job.recipe.settings["commit"]
    with job.publish("download") as draft:
        for files in job.setting("files", list[list[str]]):
            try:
                if commit is None:  # The key stands for no commit, so nothing may be stored.
                    commit_of(name, revision)
                    raise UserError("the hub did not answer when this run began")
                if commit.startswith("content-"):  # Release 0.1.0 did not record the commit.
                    commit = commit_of(name, revision)
                file, cached = _first_of(files, name, commit)
            except (UserError, *FAULTS) as error:
                raise UserError(
                    f"{section}.hub: {' or '.join(files)} of {name!r} at revision {revision!r} "
                    f"could not be downloaded ({str(error).splitlines()[0]}). Check the name and "
                    f"the network, or download it elsewhere and set {section}.path."
                ) from error
            shutil.copyfile(cached, draft.folder / file)
