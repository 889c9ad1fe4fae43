"""Finds the held-out samples whose frames some training has seen, here or in another study."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from surefoot.artifacts import Artifact
from surefoot.disk.fingerprints import STRIDE, Fingerprints, Hashes, hashes_of
from surefoot.errors import UserError
from surefoot.mocap.samples import MotionData, Sample

FRAMES_APART, GRID_METRES = 8, 0.002
FEWEST_MATCHES = 3
"""That many hashes span a second. Fewer may be equal by chance, or a pose that many takes hold."""
FEWEST_LEFT = 8


def _hashes(data: MotionData, sample: Sample, stride: int = 1) -> Hashes:
    """Hashes the distances between feet, hands and head, in pairs of frames.

    They depend neither on where a clip was cut, nor on where it stands and faces.
    """
    skeleton, clip = data.skeleton, data.clip(sample)
    ends = [chain[-1] - 1 for chain in skeleton.chains]  # The positions leave out the root.
    joints = clip[:, skeleton.positions].reshape(len(clip), -1, 3)[:, ends].astype(np.float64)
    first, second = np.triu_indices(len(ends), 1)
    metres = skeleton.metres * np.linalg.norm(joints[:, first] - joints[:, second], axis=-1)
    cells = (metres / GRID_METRES).astype(np.int64)
    return hashes_of(np.hstack([cells[:-FRAMES_APART], cells[FRAMES_APART:]])[::stride])


def fingerprints_of(data: MotionData, samples: Iterable[Sample] | None = None) -> Fingerprints:
    """By default, they are those of the training motions."""
    return Fingerprints.of([_hashes(data, s, STRIDE) for s in samples or data.training_motions])


def with_mirrors(data: MotionData, split: str, ids: Collection[str]) -> set[Sample]:
    return {sample for sample in data.all[split] if data.unmirrored_id(sample) in ids}


def matching(data: MotionData, split: str, seen: Fingerprints) -> set[Sample]:
    def matches(sample: Sample) -> bool:
        return int(seen.hold(np.unique(_hashes(data, sample))).sum()) >= FEWEST_MATCHES

    samples = data.all[split] if seen.hashes.size else ()
    return with_mirrors(data, split, {data.unmirrored_id(s) for s in samples if matches(s)})


def seen_elsewhere(data: MotionData, split: str, models: Sequence[Artifact]) -> set[Sample]:
    """Returns the samples that one of these models has trained on in another study."""
    theirs = Fingerprints.of([Fingerprints.read(model.folder).hashes for model in models])
    if not matching(data, split, theirs):
        return set()
    own = fingerprints_of(data, data.all_training_motions)
    return matching(data, split, Fingerprints(np.setdiff1d(theirs.hashes, own.hashes)))


def clean(data: MotionData, split: str, seen: Collection[Sample]) -> MotionData:
    """Leaves the seen samples out, and stops the run if too few others remain."""
    whole = data.all[split]
    if seen and len(left := set(whole) - set(seen)) < min(FEWEST_LEFT, len(whole) / 2):
        raise UserError(
            f"{len(whole) - len(left):,} of the {len(whole):,} {split} samples, such as "
            f"{min(each.id for each in seen)}, have frames that this study or a brought model has "
            f"trained on. The other {len(left)} are too few to score. Give a split of other takes. "
            "To keep a brought model's split, name its dataset in motion.dataset.splits."
        )
    return data.without(split, seen)
