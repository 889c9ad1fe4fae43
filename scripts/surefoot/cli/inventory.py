"""`surefoot status` and `surefoot clean`."""

import sys
from contextlib import ExitStack
from pathlib import Path

from surefoot.cli.doctor import Switch
from surefoot.errors import UserError
from surefoot.wording.quantities import size


def status(
    results: Path = Path("results"), /, *, json: Switch = False, configfile: Path | None = None
) -> None:
    """Show each step as done, running, queued, failed, damaged or out of date, and earlier models.

    Example: `surefoot status results`

    Parameters
    ----------
    results
        A study's `results` folder.
    json
        Print it all as JSON.
    configfile
        The study's config. By default the one that its last run was started with.
    """
    from surefoot.config.resolve import ConfigError
    from surefoot.inventory.present import Present
    from surefoot.inventory.status import status_lines, status_of

    try:
        present = Present.of(results, configfile)
    except ConfigError as error:  # A running study can be watched while its config is edited.
        print(f"warning: {error}", file=sys.stderr)
        present = Present.of_last_run(results)
    found = status_of(present)
    print(found.model_dump_json(indent=2) if json else "\n".join(status_lines(found)))


def clean(
    results: Path | None = None,
    /,
    *,
    yes: Switch = False,
    cache: Switch = False,
    configfile: Path | None = None,
) -> None:
    """List what the present config does not need, with sizes. Only `--yes` deletes it.

    What a running job needs, what a public path shows, and files of your own always stay.

    Example: `surefoot clean results`

    Parameters
    ----------
    results
        A study's `results` folder. By default `results`, or none with `--cache`.
    yes
        Delete what is listed.
    cache
        List the images, environments and code of other versions of surefoot in the cache.
    configfile
        The study's config. By default the one that its last run was started with.
    """
    from surefoot.disk import try_lock
    from surefoot.images.unused import unused
    from surefoot.inventory.cleaning import Unneeded, delete, unneeded
    from surefoot.inventory.present import Present
    from surefoot.store.store import Store
    from surefoot.workflow.code import snapshot_folder

    found, store = list[Unneeded](), Store(results or Path("results"))
    with ExitStack() as held:
        if results or not cache:
            if store.read("origin") is None:
                raise UserError(
                    f"This version of surefoot has not run in {store.results}, so it cannot tell "
                    "what is needed there. Check the path, or run the workflow first."
                )
            # No run may start between the listing and the deleting.
            if lock := yes and try_lock(store.results / "work" / ".lock"):
                held.enter_context(lock)
            present = Present.of(store.results, configfile)
            present.is_running = False if lock else present.is_running
            found += unneeded(present)
            if not present.is_current:
                print("The config was not found, so this goes by that of the last run.")
        if cache:
            found += (Unneeded("another version's", [path]) for path in unused(snapshot_folder()))
        sizes = [item.bytes for item in found]
        for item, count in zip(found, sizes, strict=True):
            print(f"{size(count):>8}  {item.paths[0]}  ({item.title})")
            if yes:
                delete(store, item)
    if not found:
        print("There is nothing to clean.")
    elif yes:
        print(f"Deleted {size(sum(sizes))}.")
    else:
        print(f"{size(sum(sizes))} in all. Nothing was deleted: add --yes for that.")
