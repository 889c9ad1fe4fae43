"""Prompts and answers as ids: the text model's own, and six more for motion."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product, takewhile
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import TextModelFacts
from surefoot.errors import UserError
from surefoot.mocap.samples import Sample
from surefoot.mocap.skeleton import LONGEST_CLIP
from surefoot.motion_lm.prompts.phrasings import MOTION_SLOT, OBJECTIVES, text_slots

HOLDERS = 4
MOST_TOKENS = 192
# Counted from the end of the text model's ids. The first two belong to the text branch.
START, END, MASKED, _PADDING, OUTPUT, INPUT = range(6)
DELIMITERS = 2
REWORDING_TOKENS = 24  # What a new opening and a few stray words add to a caption.


@dataclass
class Exchange:
    """A prompt with its answer."""

    ids: list[int] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    caption: str = ""
    """What the text encoder reads, where the head gets the caption from one."""
    attributes: Sequence[str] = ()
    """What the motion shows, if that caption is a description of it."""
    is_cut: bool = False
    """Whether the caption lost its end, to keep within the model's positions."""


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    size: int
    end_of_text: int
    longest: int = MOST_TOKENS
    """The most tokens in an exchange. A brought model may have fewer positions than ours."""

    def __post_init__(self) -> None:
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # A caption's "<|endoftext|>" is only text.

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        tokenizer = Tokenizer.from_file(str(artifact.file("tokenizer.json")))
        facts = artifact.facts_as(TextModelFacts)
        return cls(tokenizer, facts["vocab_size"], facts["end_of_text"])

    def save(self, folder: Path) -> TextModelFacts:
        (folder / "tokenizer.json").write_text(self.tokenizer.to_str(), encoding="utf-8")
        return TextModelFacts(vocab_size=self.size, end_of_text=self.end_of_text)

    def _text(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids) if text else []

    def _separator(self) -> list[int]:
        """Returns the ids between a prompt and its answer.

        GPT-2 reads a line break; SentencePiece drops it, and has a piece for the purpose.
        """
        piece = self.tokenizer.token_to_id("<sep>")
        return self._text(" \n") if piece is None else [piece]

    def _append(
        self, exchange: Exchange, template: str, slots: dict[str, str], holder: int
    ) -> None:
        # The template is split before it is filled, so users' text never counts as a slot.
        for place, part in enumerate(MOTION_SLOT.split(template)):
            if place % 2 == 0:
                exchange.ids += self._text(part.format_map(slots))
            elif part == "gap":
                exchange.ids += [self.size + MASKED] * HOLDERS
            else:
                exchange.ids += [self.size + token for token in (START, *[holder] * HOLDERS, END)]
                (exchange.reads if holder == INPUT else exchange.writes).append(part)

    def question(self, prompt: str, slots: dict[str, str]) -> Exchange:
        """Tokenizes a prompt. Training and use both come here, so their prompts cannot differ."""
        exchange = Exchange()
        self._append(exchange, prompt, slots, INPUT)
        exchange.ids += self._separator()
        return exchange

    def caption_of(self, answer: list[int]) -> str:
        text = self.tokenizer.decode(list(takewhile(self.end_of_text.__ne__, answer)))
        return " ".join(text.split()).strip('" ')

    def exchange(self, prompt: str, answer: str, slots: dict[str, str]) -> Exchange:
        exchange = self.question(prompt, slots)
        self._append(exchange, f" {answer}", slots, OUTPUT)
        exchange.ids.append(self.end_of_text)
        if len(exchange.ids) > self.longest:  # The caption gives way, never the motion.
            if not (caption := slots.get("caption")):
                raise UserError(
                    f"The text model has {self.longest} positions, and the prompt {prompt!r} needs "
                    f"{len(exchange.ids)} with its answer. Bring one that has {MOST_TOKENS}."
                )
            shorter = slots | {"caption": caption[: len(caption) * 3 // 4]}
            return replace(self.exchange(prompt, answer, shorter), is_cut=True)
        return exchange

    def cut_captions(self, objectives: Iterable[str], samples: Iterable[Sample]) -> dict[str, str]:
        """Returns the captions that some prompt of these objectives cuts, with a clip's id."""
        wordings = [
            wording for objective in set(objectives) for wording in product(*OBJECTIVES[objective])
        ]
        clips = {note.caption: sample.id for sample in samples for note in sample.annotations}
        cut = {}
        for caption in sorted(clips, key=lambda caption: -len(self._text(caption))):
            slots = text_slots(f'"{caption}"', LONGEST_CLIP, fps=1)
            if not any(self.exchange(*wording, slots).is_cut for wording in wordings):
                break
            cut[caption] = clips[caption]
        return cut

    def most_tokens(
        self,
        objectives: Iterable[str],
        samples: Iterable[Sample],
        *more_captions: str,
        reworded: bool,
    ) -> int:
        """Returns the most tokens in an exchange of these objectives and these captions."""
        own = {note.caption for sample in samples for note in sample.annotations}
        captions = sorted(own.union(more_captions))
        longest = max(captions, key=lambda caption: len(self._text(caption)))
        slots = text_slots(f'"{longest}"', LONGEST_CLIP, fps=1)
        tokens = max(
            len(self.exchange(prompt, answer, slots).ids)
            for objective in objectives
            for prompt, answer in product(*OBJECTIVES[objective])
        )
        return min(self.longest, tokens + (REWORDING_TOKENS if reworded else 0))
