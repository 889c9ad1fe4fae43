"""Judges each source as a whole. A bad clip is left out; a bad source stops the run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from surefoot.config.sections.dataset import Source
from surefoot.disk import atomic
from surefoot.errors import UserError
from surefoot.mocap.importing.clips import Imported

MOST = 2 / 3


def _offer_joint_map(takes: Sequence[Imported], path: Path) -> str:
    puzzling = next((take for take in takes if take.joint_map), None)
    if not (puzzling and puzzling.joint_map):
        return ""
    if not path.exists():  # The user may have begun to fill it in.
        with atomic(path) as partial:
            partial.write_text(puzzling.joint_map, encoding="utf-8")
    return (
        f"For skeletons like {puzzling.id}'s, fill in {path}, and set the source's `joint_map` to "
        "it."
    )


def _reject_odd_axes(takes: Sequence[Imported]) -> None:
    """Rejects takes whose up axis differs from their rig's.

    Takes of one rig come from one exporter, so one that differs is probably lying down.
    """
    by_rig = defaultdict(list)
    for take in takes:
        if take.clips:
            by_rig[take.rig].append(take)
    for alike in by_rig.values():
        ((usual, count),) = Counter(take.up for take in alike).most_common(1)
        for take in alike:
            if take.up != usual and count > MOST * len(alike):
                reason = (
                    f"{take.up} seems to point up in it, and {usual} in most takes of its "
                    "skeleton. Set the source's `up`, or give it a source of its own"
                )
                take.rejected.append((take.id, reason))
                take.clips.clear()


def check_source(
    number: int,
    source: Source,
    takes: Sequence[Imported],
    folder: Path,
    notice: Callable[[str], None],
) -> None:
    """Rejects the takes whose axis is in doubt. A joint map to fill in goes into `folder`."""
    where = f"motion.dataset.sources.{number} ({source.path})"
    tried = [take for take in takes if take.up or take.unreadable]
    bad = [take for take in tried if take.unreadable and not take.clips]
    offer = _offer_joint_map(bad, folder / f"joint_map_{number}.yaml")
    if 2 * len(bad) > len(tried):
        raise UserError(
            f"{where}: {len(bad)} of its {len(tried)} captioned files are unreadable. For "
            f"example, {bad[0].id}: {bad[0].rejected[-1][1]}. "
            + (offer or "Mend that, or remove the source.")
        )
    if offer:
        notice(f"{where}: some takes are left out, as their joints were not found. {offer}")
    _reject_odd_axes(tried)
    kept = [take for take in tried if take.clips]
    if (lying := sum(not take.is_upright for take in kept)) > MOST * len(kept):
        notice(
            f"{where}: with `up` {source.up}, nobody stands in {lying} of {len(kept)} takes. Look "
            "at the dataset's preview.svg; if that is wrong, correct the source's `up`."
        )


def check_ids(takes: Sequence[Imported]) -> None:
    names = Counter(clip.id for take in takes for clip in take.clips)
    for name, count in names.most_common(1):
        if count > 1:
            raise UserError(
                f"Two clips would be called {name}: a file, and another's mirror (M...) or piece "
                "(..._p1). Rename the file. If it is a mirror already, set motion.dataset.mirror: "
                "false."
            )
