"""`surefoot pack` and `surefoot reproduce`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from surefoot.cli.init import make_study
from surefoot.cli.verify import require_sound
from surefoot.errors import UserError


def pack(
    results: Path = Path("results"),
    /,
    *,
    out: Path,
    with_data: Annotated[bool, Parameter(negative=())] = False,
    with_images: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write what a stranger needs to check a study: config, code, manifests, models and scores.

    Example: `surefoot pack results --out study.zip`

    Parameters
    ----------
    results
        The results folder of a finished study.
    out
        The zip to write. An earlier pack there is replaced.
    with_data
        Also pack your data, and all that was made from it, such as records and predictions.
    with_images
        Also pack the images and the hub's models, for a machine with no network.
    """
    from surefoot.cli.locked import run_locked
    from surefoot.sharing.archive import is_our_pack
    from surefoot.sharing.packing import write_pack
    from surefoot.sharing.verifying import audit_of, results_around
    from surefoot.wording.quantities import size

    if not (results.is_dir() and (whole := results_around(results)) and whole.samefile(results)):
        raise UserError(f"{results} is no study's results folder. Name the one that holds `store`.")
    if os.path.lexists(out) and not is_our_pack(out):
        raise UserError(
            f"{out} is no pack, and would be lost. Name another file, such as study.zip."
        )
    require_sound(audit_of(results), results)

    def write_page(page: Path, runs: list[Path], folder: Path) -> None:
        arguments = ["surefoot.report", *map(str, [page, *runs])]
        if run_locked(["cpu", "cuda"], arguments, [folder], [], is_quiet=True):
            raise UserError("The pack's report could not be written, as is said above.")

    for notice in write_pack(
        results, out, write_page, with_data=with_data, with_images=with_images
    ):
        print(f"notice: {notice}", file=sys.stderr)
    print(
        f"Wrote {out}: {size(out.stat().st_size)}, {'with' if with_data else 'without'} your data."
    )


def reproduce(
    pack: Path,
    /,
    *,
    out: Path,
    data: Annotated[tuple[Path, ...], Parameter(consume_multiple=True, negative=())] = (),
    full: Annotated[bool, Parameter(negative=())] = False,
    threads: Annotated[
        int | None, Parameter(env_var="OMP_NUM_THREADS", validator=validators.Number(gte=1))
    ] = None,
    containers: bool | None = None,
) -> int:
    """Make a study of a pack, and tell which of its results come out the same here.

    Rebuilds the data, computes every score again from the packed weights, and replays each
    trainer's first steps. Exits with 1 if a result differs, or if no score could be computed.

    Example: `surefoot reproduce study.zip --out again --data ~/corpora`

    Parameters
    ----------
    pack
        A pack. Its code is never run.
    out
        A new folder, or that of an earlier check of this pack.
    data
        Folders in which to look for the study's data, which is known by its content.
    full
        Train everything again.
    threads
        The threads of each job that trains or scores. By default those that the pack records.
    containers
        Whether the jobs run in containers. By default as in the pack's config.
    """
    from surefoot.sharing.archive import Pack
    from surefoot.sharing.reproducing import TABLE, reproduce_pack
    from surefoot.sharing.verifying import audit_of_pack

    for path in (pack, *data):
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")
    require_sound(audit_of_pack(opened := Pack(pack.absolute())), pack)
    result = reproduce_pack(
        opened, out, data, make_study, full=full, threads=threads, containers=containers
    )
    print(*result.lines(), f"All rows are in {out / TABLE}.", sep="\n")
    return 0 if result.succeeded else 1
