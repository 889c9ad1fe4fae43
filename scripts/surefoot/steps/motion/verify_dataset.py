"""Reads every clip and caption, and packs them for the trainers."""

import logging
from pathlib import Path

from surefoot.artifacts.files import checksum, digest_of, read_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact, folder_of
from surefoot.graph.context import Context
from surefoot.graph.declaring import ends
from surefoot.graph.node import Node
from surefoot.steps.motion import dataset, tag_captions

log = logging.getLogger(__name__)
FLAWS_SHOWN = 20


@ends("motion_dataset")
def node(given: Context) -> Node:
    megabytes = given.megabytes("motion")
    return Node(
        run,
        version=3,
        settings={"min_frames": given.setting("motion.dataset.min_frames")},
        inputs={"dataset": dataset.own_or_brought(given), "tags": tag_captions.node(given)},
        minutes=10 + megabytes / 200,
        gb=2 + megabytes / 1000,
    )


def run(job: Job, *, dataset: Path, tags: Path | None = None) -> None:
    from surefoot.mocap.captions import TAGS, UNTAGGED
    from surefoot.mocap.samples import FRAMES, INDEX, Index
    from surefoot.mocap.verification import DatasetReader

    folder = folder_of(dataset)
    tokens_of = read_json(job.read(tags, "tags").file(TAGS)) if tags else None
    reader = DatasetReader(folder, job.setting("min_frames", int), tokens_of)
    with job.publish("samples") as draft:
        with (draft.folder / FRAMES).open("wb") as frames:
            index = reader.read(frames)
        built_here = bool(Artifact.find(folder))
        # The step that built a dataset has already told of its copies.
        flaws = reader.flaws + ([] if built_here else reader.copies)
        for flaw in flaws[:FLAWS_SHOWN]:
            job.notice(flaw)
        if len(flaws) > FLAWS_SHOWN:
            job.notice(f"The dataset has {len(flaws) - FLAWS_SHOWN} more such flaws.")
        if reader.wrong_statistics:
            job.notice(reader.wrong_statistics)
        if built_here:
            job.read(folder, "dataset").check_files()
        else:
            job.notice("The dataset has no manifest, so it was checked by its content alone.")
        (draft.folder / INDEX).write_bytes(Index.dump_json(index))
        reader.statistics.save(draft.folder)
        tokens = (t for s in index["train"] for note in s.annotations for t in note.tokens)
        draft.facts = {
            "width": reader.skeleton.width,
            "statistics": digest_of([checksum(draft.folder / f"{n}.npy") for n in ("Mean", "Std")]),
            "samples": {split: len(samples) for split, samples in index.items()},
            "out_of_range": reader.out_of_range,
            "flaws": len(reader.flaws) + len(reader.copies),
            "built_here": built_here,
            "tagged": not all(token.endswith(f"/{UNTAGGED}") for token in tokens),
        }
    counts = ", ".join(f"{len(samples)} {split}" for split, samples in index.items())
    log.info("sound samples: %s; %d were too short or too long", counts, reader.out_of_range)
