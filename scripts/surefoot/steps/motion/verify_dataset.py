"""Reads every clip and caption, and packs them for the trainers."""

import logging
from pathlib import Path

from surefoot.artifacts import MANIFEST, Job, folder_of
from surefoot.artifacts.facts import DatasetFacts, SamplesFacts
from surefoot.disk import checksum, digest_of, read_json
from surefoot.graph import Context, Node, target
from surefoot.steps.motion import dataset, tag_captions

log = logging.getLogger(__name__)
FLAWS_SHOWN = 20


@target("motion_dataset")
def node(context: Context) -> Node:
    megabytes, stated = context.megabytes("motion"), context.motion.dataset.language
    names = ["min_frames"] if stated == "auto" else ["min_frames", "language"]
    return Node(
        run,
        version=3,
        settings={name: context.setting(f"motion.dataset.{name}") for name in names},
        inputs={"dataset": dataset.own_or_brought(context), "tags": tag_captions.node(context)},
        minutes=10 + megabytes / 200,
        gb=2 + megabytes / 10_000,
    )


def _checked_facts(job: Job, folder: Path) -> DatasetFacts:
    """Returns the dataset's facts. The manifest lists every clip, so it is not kept in memory."""
    made = job.read(folder, "dataset")
    # A pack lists only the files that steps read, and `reproduce` has found those by their content.
    for name in made.manifest.files:
        made.file(name)
    return made.facts_as(DatasetFacts)


def run(job: Job, *, dataset: Path, tags: Path | None = None) -> None:
    from surefoot.captions.annotations import TAGS
    from surefoot.mocap.dataset.verification import DatasetReader
    from surefoot.mocap.samples import FRAMES, INDEX

    folder = folder_of(dataset)
    tokens_of = read_json(job.read(tags, "tags").file(TAGS)) if tags else None
    reader = DatasetReader(folder, job.setting("min_frames", int), tokens_of)
    with job.publish("samples") as draft:
        frames, index = draft.folder / FRAMES, draft.folder / INDEX
        with frames.open("wb") as frames_file, index.open("wb") as index_file:
            counts = reader.read(frames_file, index_file)
        has_manifest = (folder / MANIFEST).exists()
        # The step that built a dataset has already told of its copies.
        flaws = reader.flaws + ([] if has_manifest else reader.copies)
        for flaw in flaws[:FLAWS_SHOWN]:
            job.notice(flaw)
        if len(flaws) > FLAWS_SHOWN:
            job.notice(f"The dataset has {len(flaws) - FLAWS_SHOWN} more such flaws.")
        if reader.wrong_statistics:
            job.notice(reader.wrong_statistics)
        if not has_manifest:
            job.notice("The dataset has no manifest, so it was checked by its content alone.")
        reader.statistics.save(draft.folder)
        draft.skeleton = reader.skeleton.name
        draft.facts = SamplesFacts(
            width=reader.skeleton.width,
            statistics=digest_of([checksum(draft.folder / f"{n}.npy") for n in ("Mean", "Std")]),
            samples=counts,
            out_of_range=reader.out_of_range,
            flaws=len(reader.flaws) + len(reader.copies),
            # HumanML3D is the published dataset wherever it was built.
            built_here=has_manifest and not _checked_facts(job, folder).get("is_humanml3d"),
            tagged=reader.is_tagged,
        )
        if language := job.config.settings.get("language"):
            draft.facts |= {"language": language}
    listed = ", ".join(f"{count} {split}" for split, count in counts.items())
    log.info("sound samples: %s; %d were too short or too long", listed, reader.out_of_range)
