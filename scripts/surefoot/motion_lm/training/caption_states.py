"""Checks that a text encoder can read a dataset's captions, and stores their token states."""

from collections.abc import Iterator
from itertools import chain
from operator import truediv
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.captions.encoder_check import WAYS_OUT
from surefoot.captions.language import foreign_captions
from surefoot.captions.reading import Reading
from surefoot.captions.rewording import FIXED_WORDINGS, fixed_wording
from surefoot.captions.text_encoder import STATES, TextEncoder
from surefoot.config.inputs.artifacts import token_width
from surefoot.errors import UserError
from surefoot.mocap.augmenting.captioned import read_splices, share_drawn
from surefoot.mocap.samples import MotionData
from surefoot.runner.device import device_for

MOST_UNKNOWN = 0.6
"""The largest share of unknown words. English captions have about a twentieth."""


def _require_english(encoder: TextEncoder, captions: list[str], stated: str) -> None:
    if foreign := foreign_captions(captions, stated):
        cause = (
            f"{len(foreign)} of {len(captions)} training captions are in another language, such "
            f"as {foreign[0]!r}"
        )
    elif stated != "en" and (share := encoder.share_unknown(captions)) > MOST_UNKNOWN:
        cause = f"it lacks {share:.0%} of the words of the captions, such as {captions[0]!r}"
    else:
        return
    raise UserError(f"The text encoder reads only English, and {cause}. {WAYS_OUT}")


def _wordings(
    data: MotionData, paraphrases: int, splices: Artifact | None
) -> Iterator[tuple[set[str], float]]:
    """Yields sets of captions, each with the share of its kind that a rehearsal has at hand."""
    yield {""}, 1  # It stands for no caption.
    for split, samples in data.splits.items():
        captions = {note.caption for sample in samples for note in sample.annotations}
        if split == "train":
            captions |= {fixed_wording(each, n) for each in captions for n in range(paraphrases)}
        if captions:
            yield captions, data.share_used(split)
    for captioned in read_splices(splices).values() if splices else ():
        yield {each.caption for each in captioned}, share_drawn(data)


def encode_captions(job: Job, samples: Artifact, folder: Path, splices: Artifact | None) -> None:
    """An encoder that comes within a model or an evaluator is read as that was trained to."""
    reading = Reading(prefix=job.setting("prefix", str))
    encoder = TextEncoder(
        folder, Reading.within(folder) if job.setting("is_brought", bool) else reading
    )
    data = MotionData(samples, few=bool(job.rehearsal))
    paraphrases = FIXED_WORDINGS if job.setting("with_paraphrases", bool) else 0
    token_width(folder)  # It refuses what is no encoder.
    if encoder.reads_only_english:
        training = sorted({note.caption for note in data.annotations("train")})
        _require_english(encoder, training, data.language)
    captions = {note.caption for split in data.splits for note in data.annotations(split)}
    if cut := sorted(filter(encoder.cuts, captions)):
        job.notice(
            f"{len(cut)} caption(s), such as {cut[0]!r:.80}, lose their ends, as the text encoder "
            f"reads {encoder.longest} tokens. Shorten them, or name another encoder."
        )
    device = device_for(job.machine)
    encoder.states([""], device)  # The forecast must not multiply the time that loading takes.
    sets, shares = zip(*_wordings(data, paraphrases, splices), strict=True)
    sizes = list(map(len, sets))
    share = sum(sizes) / sum(map(truediv, sizes, shares))
    with job.publish("caption_states") as draft:
        encoder.save(draft.folder)
        with job.on_a_sample(share, draft.folder / STATES):
            encoder.save_states(chain(*sets), draft.folder, device)


def read_states(
    job: Job, of_model: Path | None, of_evaluator: Path | None
) -> list[Artifact | None]:
    paths = {"captions": of_model, "evaluator_captions": of_evaluator}
    return [job.read(at, "caption_states", role=role) if at else None for role, at in paths.items()]
