"""Downloads a model from the Hugging Face hub. It is the only step that needs the network."""

import shutil
from collections.abc import Sequence

from surefoot.artifacts import Job
from surefoot.config.dotted import location_settings
from surefoot.config.inputs.artifacts import SAVE_AGAIN
from surefoot.config.inputs.checkpoints import TORCH_WEIGHTS
from surefoot.errors import UserError
from surefoot.graph import Context, Node


def node(
    context: Context,
    name: str,
    section: str,
    files: Sequence[Sequence[str]],
    optional: Sequence[str] = (),
) -> Node | None:
    """Each entry of `files` lists the names that one file of the section's model may have.

    Of the `optional` files, it takes those that the model has.
    """
    hub, revision = (context.setting(f"{section}.{setting}") for setting in ("hub", "revision"))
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
            "commit": context.commit_of(hub.value, revision.value),
        }
        | ({"optional": list(optional)} if optional else {}),
        runtime="host",
    )


def run(job: Job) -> None:
    from surefoot.store.hub import HubError, commit_of, fetch_if_there, first_of

    name, revision, section = (
        job.setting(setting, str) for setting in ("hub", "revision", "section")
    )
    commit = job.config.settings["commit"]
    with job.publish("download") as draft:
        for listed in job.setting("files", list[list[str]]):
            files = list(TORCH_WEIGHTS) if listed[0] in TORCH_WEIGHTS else listed
            try:
                if commit is None:  # The key stands for no commit, so nothing may be stored.
                    commit_of(name, revision)
                    raise UserError(
                        f"{section}.hub: the hub did not answer when this run began. Run it again."
                    )
                if commit.startswith("content-"):  # Release 0.1.0 did not record the commit.
                    commit = commit_of(name, revision)
                file, cached = first_of(files, name, commit)
            except HubError as error:
                way_out = ""
                if error.lacks_file and f"{section}.path" in location_settings():
                    way_out = f" {SAVE_AGAIN} Then name that in {section}.path."
                elif error.lacks_file:
                    way_out = " Name another model."
                raise UserError(
                    f"{section}.hub: {' or '.join(files)} of {name!r} at revision {revision!r} "
                    f"could not be downloaded. {error}{way_out}"
                ) from error
            shutil.copyfile(cached, draft.folder / file)
        for file in job.config.settings.get("optional", ()):
            if found := fetch_if_there(name, file, str(commit)):
                shutil.copyfile(found, draft.folder / file)
