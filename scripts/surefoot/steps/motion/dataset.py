"""Splits the imported clips, and writes them in HumanML3D's layout."""

import logging
from pathlib import Path

import numpy as np

from surefoot.artifacts.files import digest_of
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import DatasetSettings
from surefoot.mocap.dataset import split_takes, write_dataset
from surefoot.mocap.importing import Imported
from surefoot.mocap.preview import PREVIEW, write_preview
from surefoot.mocap.samples import FRAMES, fingerprint
from surefoot.mocap.skeleton import HUMANML3D, Floats
from surefoot.mocap.sources import check_ids, check_source
from surefoot.steps.motion.import_mocap import TAKES, Takes

log = logging.getLogger(__name__)


def _read(shard: Artifact) -> tuple[list[Imported], dict[str, Floats]]:
    takes = Takes.validate_json(shard.file(TAKES).read_bytes())
    clips = [clip for take in takes for clip in take.clips]
    if not clips:
        return takes, {}
    frames = np.asarray(np.memmap(shard.file(FRAMES), np.float32, "r")).reshape(-1, HUMANML3D.width)
    arrays = np.split(frames, np.cumsum([clip.frames for clip in clips])[:-1])
    return takes, {clip.id: array for clip, array in zip(clips, arrays, strict=True)}


def run(job: Job, *, imported: list[Path], joint_maps: Path | None = None) -> None:
    """`joint_maps` is the folder for maps that the user may have to fill in."""
    settings = job.setting("dataset", DatasetSettings)
    shards = [_read(Artifact.open(path, "imported")) for path in imported]
    takes = sorted((t for takes, _ in shards for t in takes), key=lambda t: (t.id, t.source))
    for number, source in enumerate(settings.sources):
        own = [take for take in takes if take.source == number]
        check_source(number, source, own, joint_maps or job.out.parent, job.notice)
    check_ids(takes)
    kept = {clip.id for take in takes for clip in take.clips}
    clips = {name: clip for _, arrays in shards for name, clip in arrays.items() if name in kept}
    fingerprints = {name: fingerprint(clip) for name, clip in clips.items()}
    # Named by their content, which is the same for any number of shards.
    job.inputs["clips"] = digest_of(fingerprints)

    splits = split_takes(takes, fingerprints, settings)
    if rejected := sum(len(take.rejected) for take in takes):
        job.notice(f"{rejected} clip(s) were left out; the dataset's rejected.tsv says why.")
    with job.publish("dataset") as draft:
        write_dataset(takes, clips, splits, draft.folder)
        write_preview(takes, clips, draft.folder / PREVIEW)
        draft.facts = {
            "takes": sum(bool(take.clips) for take in takes),
            "rejected": rejected,
            "clips": {split: len(ids) for split, ids in splits.items()},
        }
    log.info("%s shows a few clips of each source", job.out / PREVIEW)
    log.info("clips: %s", ", ".join(f"{len(ids)} {split}" for split, ids in splits.items()))
