"""Puts each clip into a split: the user's where there is one, and else one drawn for its take."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from scipy.cluster.hierarchy import DisjointSet

from surefoot.config.sections.dataset import DatasetSettings
from surefoot.disk import digest_of
from surefoot.errors import UserError
from surefoot.mocap.importing.clips import Clip, Imported
from surefoot.mocap.samples import FEWEST_TO_SCORE, SPLITS, UNCAPTIONED

type Group = list[Imported]
"""Takes that show the same performance, sorted by id."""


def _groups(takes: Sequence[Imported], copies: Collection[tuple[str, str]]) -> list[Group]:
    kept = {take.id: take for take in takes if take.clips}
    take_of = {clip.id: take.id for take in kept.values() for clip in take.clips}
    related = DisjointSet(kept)
    for first, second in copies:
        related.merge(take_of[first], take_of[second])
    return [[kept[name] for name in names] for names in sorted(map(sorted, related.subsets()))]


def _clips(group: Group) -> list[Clip]:
    return [clip for take in group for clip in take.clips]


def _given(group: Group) -> set[str]:
    return {clip.split for clip in _clips(group) if clip.split}


def _draw(
    groups: list[Group], wanted: list[str], settings: DatasetSettings, record: dict[str, str]
) -> list[str]:
    """Returns each group's split. It depends on no other group, unless a split would be short."""
    lots = [int(digest_of([settings.seed, group[0].id])[:13], 16) / 16**13 for group in groups]
    bounds = {"test": settings.test_share, "val": settings.test_share + settings.val_share}
    drawn, settled = [], []
    for group, lot in zip(groups, lots, strict=True):
        earlier = [split for split in SPLITS if any(record.get(t.id) == split for t in group)]
        split = [*earlier, *(name for name, bound in bounds.items() if lot < bound), "train"][0]
        drawn.append(split if split in wanted else "train")
        settled.append(bool(earlier))
    for split in reversed(wanted):
        while drawn.count(split) < FEWEST_TO_SCORE:
            spare = {s for s in drawn if s not in wanted or drawn.count(s) > FEWEST_TO_SCORE}
            places = (place for place, own in enumerate(drawn) if own in spare)
            drawn[min(places, key=lambda place: (settled[place], lots[place]))] = split
    return drawn


def _too_few(takes: Sequence[Imported], found: int, wanted: list[str]) -> UserError:
    reasons = [f"{name}: {why}" for take in takes for name, why in take.rejected]
    untimed = sum(any(clip.untimed for clip in take.clips) for take in takes)
    return UserError(
        f"The sources give {found} usable, distinct takes to split, and {', '.join(wanted)} need "
        f"{FEWEST_TO_SCORE * len(wanted)}. Add captures."
        + (f" {len(reasons)} were rejected, such as {reasons[0]}." if reasons else "")
        + (
            f" {untimed} are over 10 s long, and have captions that may not hold throughout: give "
            "each action a row with a `start` and an `end`."
            if untimed
            else ""
        )
    )


def _leave_out(take: Imported, clips: list[Clip], why: str) -> None:
    take.rejected += [(clip.id, why) for clip in clips if not clip.is_mirror]
    take.clips = [clip for clip in take.clips if clip not in clips]


def has_only_descriptions(takes: Sequence[Imported]) -> bool:
    described = {clip.is_described for take in takes for clip in take.clips if clip.captions}
    return described == {True}


def split_clips(
    takes: Sequence[Imported],
    copies: Collection[tuple[str, str]],
    settings: DatasetSettings,
    record: dict[str, str],
    notice: Callable[[str], None],
) -> dict[str, list[str]]:
    """Returns clip ids by split. `record` has the splits drawn earlier, and gains the new ones."""
    groups = _groups(takes, copies)
    given = set[str]().union(*map(_given, groups))
    is_described = has_only_descriptions(takes)

    def may_be_held_out(clip: Clip) -> bool:
        """Descriptions never stand in for people's captions, where there are any."""
        return bool(clip.captions) and clip.is_described == is_described

    captioned = [group for group in groups if any(map(may_be_held_out, _clips(group)))]
    wanted = [split for split in SPLITS if split not in given]
    free = [group for group in captioned if not _given(group)]
    if given and free:
        notice(
            f"{sum(map(len, free))} take(s) have no split, and join "
            f"{' or '.join(dict.fromkeys(['train', *wanted]))}, so that yours stay as they are."
        )
    if "train" in given and wanted and len(free) < FEWEST_TO_SCORE * len(SPLITS):
        free = [group for group in captioned if _given(group) <= {"train"}]
        notice(f"Your split has no {' or '.join(wanted)}, so some training takes are held out.")
        wanted = ["train", *wanted]
    if len(free) < FEWEST_TO_SCORE * len(wanted):
        raise _too_few(takes, len(free), wanted)
    draws = zip(free, _draw(free, wanted, settings, record), strict=True)
    drawn = {take.id: split for group, split in draws for take in group}
    # Beside the user's held-out clips, a take's split is not what it would draw without them.
    if given <= {"train"}:
        if moved := [name for name, split in drawn.items() if record.get(name, split) != split]:
            notice(
                f"{len(moved)} take(s), such as {moved[0]}, have changed their split: they show "
                "the same performance as a take of another split, or a split had too few takes."
            )
        record |= drawn

    splits: dict[str, list[str]] = defaultdict(list, {split: [] for split in SPLITS})
    for group in groups:
        held_out = _given(group) - {"train"}
        for take in group:
            if held_out and (unsplit := [clip for clip in take.clips if not clip.split]):
                why = (
                    f"it has no split, and shares frames with a clip of your {min(held_out)} split"
                )
                _leave_out(take, unsplit, why)
            for clip in take.clips:
                split = drawn.get(take.id) or clip.split or "train"
                if may_be_held_out(clip) or split == "train":
                    splits[split if clip.captions else UNCAPTIONED].append(clip.id)
    return {split: sorted(ids) for split, ids in splits.items()}
