"""Downloads a model from the Hugging Face hub. It is the only step that needs the network."""

import shutil
from collections.abc import Sequence

from surefoot.artifacts.job import Job
from surefoot.errors import UserError
from surefoot.graph.context import Context
from surefoot.graph.node import Node


def node(given: Context, name: str, section: str, files: Sequence[Sequence[str]]) -> Node | None:
    """Declares a download.

    Each entry of `files` lists the names that one file of the section's model may have.
    """
    hub, revision = (given.setting(f"{section}.{key}") for key in ("hub", "revision"))
    if not hub.value:
        return None
    return Node(
        run,
        version=1,
        name=f"download_{name}",
        rule="download",
        settings={
            "section": section,
            "hub": hub,
            "revision": revision,
            "files": list(map(list, files)),
            "commit": given.commit_of(hub.value, revision.value),
        },
        runtime="host",
    )


def run(job: Job) -> None:
    from surefoot.store.hub import FAULTS, commit_of, first_of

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
                file, cached = first_of(files, name, commit)
            except (UserError, *FAULTS) as error:
                raise UserError(
                    f"{section}.hub: {' or '.join(files)} of {name!r} at revision {revision!r} "
                    f"could not be downloaded ({str(error).splitlines()[0]}). Check the name and "
                    f"the network, or download it elsewhere and set {section}.path."
                ) from error
            shutil.copyfile(cached, draft.folder / file)
