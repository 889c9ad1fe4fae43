"""Asks the Hugging Face hub for a model's commit and its files."""

import re
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from surefoot.errors import UserError

FAULTS = OSError, ValueError, httpx2.HTTPError


def commit_of(name: str, revision: str) -> str:
    """Returns a revision's commit, which names the folder in which the hub's cache keeps a file."""
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except FAULTS as error:
        raise UserError(str(error).splitlines()[0]) from error


def first_of(files: list[str], name: str, revision: str) -> tuple[str, str]:
    try:
        return files[0], hf_hub_download(name, files[0], revision=revision)
    except EntryNotFoundError:  # Offline, this means that the cache lacks it.
        if len(files) == 1:
            raise
        return first_of(files[1:], name, revision)
