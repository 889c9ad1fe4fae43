"""Asks the Hugging Face hub for a model's commit and its files."""

import re
from functools import cache
from http import HTTPStatus
from pathlib import Path

import httpx2
from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

from surefoot.disk import FINGERPRINTS
from surefoot.errors import UserError

FAULTS = OSError, ValueError, httpx2.HTTPError
TOKEN = "set HF_TOKEN to your access token"
CAUSES: dict[type[Exception], str] = {
    errors.GatedRepoError: f"The model is gated. Accept its terms on its page, and {TOKEN}.",
    errors.RepositoryNotFoundError: f"Check the name. If the model is private, {TOKEN}.",
    errors.HFValidationError: "That is no name of a hub model. A folder goes under `path`.",
    errors.RevisionNotFoundError: "The model has no such branch, tag or commit. Check `revision`.",
    errors.RemoteEntryNotFoundError: "The model has no such file.",
    errors.LocalEntryNotFoundError: (
        "The hub is out of reach, and its cache lacks the file. Run the target `prepare` on a "
        "machine that has a network and sees this study, such as a login node."
    ),
}


class HubError(UserError):
    def __init__(self, error: Exception) -> None:
        # A mirror may answer without the hub's headers, which the library takes for no answer.
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        is_unanswered = isinstance(error, errors.LocalEntryNotFoundError)
        if is_unanswered and status == HTTPStatus.NOT_FOUND:
            super().__init__(CAUSES[errors.RemoteEntryNotFoundError])
            self.lacks_file, self.is_offline = True, False
            return
        known = (cause for kind, cause in CAUSES.items() if isinstance(error, kind))
        super().__init__(next(known, f"The hub says: {str(error).splitlines()[0]}"))
        self.lacks_file = isinstance(error, errors.RemoteEntryNotFoundError)
        self.is_offline = is_unanswered


@cache
def _is_offline(name: str) -> bool:
    """Asks once, since a download would try for most of a minute."""
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except (errors.OfflineModeIsEnabled, httpx2.TransportError):
        return True
    except (errors.HfHubHTTPError, ValueError):
        return False  # The hub is there, and the download explains its answer.
    return False


def fetch(name: str, file: str, revision: str) -> Path:
    """Returns where the hub's cache keeps the file, in a folder that is named after the commit."""
    try:
        offline = _is_offline(name)
        return Path(hf_hub_download(name, file, revision=revision, local_files_only=offline))
    except FAULTS as error:
        raise HubError(error) from error


def commit_of(name: str, revision: str) -> str:
    if re.fullmatch("[0-9a-f]{40}", revision):
        return revision
    return fetch(name, "config.json", revision).parent.name


def first_of(files: list[str], name: str, revision: str) -> tuple[str, Path]:
    try:
        return files[0], fetch(name, files[0], revision)
    except HubError as error:
        if len(files) == 1 or not (error.lacks_file or error.is_offline):
            raise
        return first_of(files[1:], name, revision)


def fetch_if_there(name: str, file: str, revision: str) -> Path | None:
    """Without a network, a file that the cache lacks counts as one that the model lacks."""
    try:
        return fetch(name, file, revision)
    except HubError as error:
        if error.lacks_file or (error.is_offline and _is_offline(name)):
            return None
        raise


def described(name: str, revision: str) -> Path:
    """Fetches the small files that describe a model and its tokenizer, and returns its config."""
    config = fetch(name, "config.json", revision)
    for file in ("tokenizer_config.json", "tokenizer.json", FINGERPRINTS):
        fetch_if_there(name, file, config.parent.name)
    return config
