"""`surefoot report` and `surefoot compare`."""

from pathlib import Path

from surefoot.errors import UserError


def _write(out: Path, usual_name: str, folders: list[Path]) -> int:
    from surefoot.artifacts.outline import Outline
    from surefoot.artifacts.ownership import check_page
    from surefoot.cli.locked import run_locked

    is_page = out.is_file() or (out.suffix.lower() in (".html", ".htm") and not out.is_dir())
    out = out if is_page else out / usual_name
    check_page(out)
    # A run shares artifacts with its study, and may have brought others from anywhere.
    needed = [out.parent]
    for folder in folders:
        outline = Outline.of(folder)
        needed += [folder / "../.." if outline.run else folder]
        needed += filter(Path.exists, (folder / path for path in outline.reported.values()))
    out.parent.mkdir(parents=True, exist_ok=True)
    return run_locked(["cpu", "cuda"], ["surefoot.report", *map(str, [out, *folders])], needed, [])


def report(results: Path = Path("results"), /, *, out: Path | None = None) -> int:
    """Write the report of a run as far as it has come.

    Example: `surefoot report results`

    Parameters
    ----------
    results
        A run's folder.
    out
        The `.html` page to write, or a folder for it. By default the run's folder.
    """
    return _write(out or results / "report.html", "report.html", [results])


def compare(*results: Path, out: Path = Path("comparison.html")) -> int:
    """Set runs side by side: the settings that differ, their scores, and their curves.

    Prints the tables, warns where scores do not compare, and writes a page with the curves.
    Beside it, the table goes into a `.csv`, a `.json` and a `.tex` of the same name.

    Example: `surefoot compare results other/results`

    Parameters
    ----------
    results
        Folders of runs. One with variants or seeds stands for all its runs.
    out
        The `.html` page to write, or a folder for it.
    """
    from surefoot.inventory.present import Present

    folders = [folder for each in results for folder in Present.of_last_run(each).outlines]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise UserError("One run is named twice. Name each run once.")
    if len(folders) < 2:
        raise UserError("Name at least two runs, or a study with variants or seeds.")
    return _write(out, "comparison.html", folders)
