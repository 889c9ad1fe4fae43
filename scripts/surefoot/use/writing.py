"""Names the files of generated motions, and writes them without overwriting any."""

import itertools
import multiprocessing
import os
import re
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

from surefoot.disk import atomic, digest_of
from surefoot.hardware import threads
from surefoot.use.formats import Formats, Take

LONGEST_NAME = 50
MOTIONS_A_WORKER, MOST_WORKERS = 4, 8
_formats: Formats
"""Those of a worker process, which it takes over once and not with each motion."""


def name_of(subject: str) -> str:
    """A name that is cut short ends in a digest of the whole, so that no two are the same."""
    name = "-".join(re.findall(r"\w+", subject.lower())) or "motion"
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}-{digest_of(name)[:6]}"


def _free_paths(start: Path, end: str, files: dict[str, bytes]) -> dict[Path, bytes]:
    """Numbers the name until no file with other content has it."""
    names = itertools.chain([start], (f"{start}-{number}" for number in itertools.count(2)))
    choices = ({Path(f"{name}{end}.{kind}"): new for kind, new in files.items()} for name in names)
    return next(
        paths
        for paths in choices
        if all(
            not os.path.lexists(path) or (path.is_file() and path.read_bytes() == new)
            for path, new in paths.items()
        )
    )


def _keep_formats(formats: Formats) -> None:
    global _formats
    _formats = formats


def _files(take: Take, name: str) -> dict[str, bytes]:
    return _formats.files(take, name)


def _write(start: Path, end: str, files: dict[str, bytes]) -> None:
    for path, content in _free_paths(start, end, files).items():
        with atomic(path) as unfinished:
            unfinished.write_bytes(content)
        if path.suffix != ".json":
            print(path, flush=True)


def write_each(
    formats: Formats, named: Iterable[tuple[str, str, Take]], out: Path, count: int
) -> None:
    """Writes about `count` takes, each under its name and the end that follows any number.

    Drawing a motion takes longer than making it, so for many, other processes draw meanwhile.
    """
    workers = min(MOST_WORKERS, threads(), count // MOTIONS_A_WORKER)
    if workers < 2:
        for name, end, take in named:
            _write(out / name, end, formats.files(take, name))
        return
    waiting = deque[tuple[Path, str, Future[dict[str, bytes]]]]()
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), _keep_formats, (formats,)
    ) as pool:
        try:
            for name, end, take in named:
                waiting.append((out / name, end, pool.submit(_files, take, name)))
                if len(waiting) > 2 * workers:
                    start, end_of_first, files = waiting.popleft()
                    _write(start, end_of_first, files.result())
        finally:
            for start, end, files in waiting:
                _write(start, end, files.result())
