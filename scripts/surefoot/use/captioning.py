"""The command `caption`."""

import logging
from collections.abc import Iterator
from pathlib import Path

from surefoot.disk import atomic
from surefoot.errors import UserError, printable
from surefoot.files.paths import clip_files
from surefoot.use.inputs import as_features, read_clip
from surefoot.use.requests import Request
from surefoot.use.trained_model import load_motion_model
from surefoot.wording.score_files import write_sheet

log = logging.getLogger("surefoot")


def _files(request: Request) -> Iterator[Path]:
    for path in request.clips:
        if not path.is_dir():
            yield path
        elif found := clip_files(str(path), request.capture.body_models):
            yield from found
        else:
            raise UserError(
                f"{path} holds no BVH, GLB, glTF, FBX or .npy file. Name another folder."
            )


def caption(request: Request) -> None:
    """Of several files, one that cannot be read is named, and the others are still described."""
    files, rows = list(_files(request)), []
    model = load_motion_model(request.model, request.device)
    for path in files:
        try:
            clip = as_features(
                read_clip(path, request.capture, model.skeleton), model.skeleton, path
            )
        except (UserError, OSError) as error:
            if len(files) == 1:
                raise
            log.error("error: %s", error)
            continue
        rows.append([printable(path.stem), words := model.caption(clip), printable(str(path))])
        if not request.out:
            print(words if files == request.clips[:1] else f"{path}\t{words}", flush=True)
    if request.out and rows:
        with atomic(request.out) as partial:
            separator = "\t" if request.out.suffix.lower() == ".tsv" else ","
            write_sheet(partial, [["id", "caption", "file"], *rows], separator)
        print(f"{request.out}: {len(rows):,} clip(s) described.")
    if len(rows) < len(files):
        raise UserError(
            f"{len(files) - len(rows):,} of {len(files):,} files could not be read, as is said "
            "above."
        )
