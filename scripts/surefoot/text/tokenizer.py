"""Trains a SentencePiece model with XLNet's ids, and checks one that the user brings."""

import io
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer, sentencepiece_model_pb2

from surefoot.config.inputs.artifacts import open_pieces
from surefoot.config.sections.xlnet import TokenizerSettings
from surefoot.errors import UserError
from surefoot.text import symbols
from surefoot.text.normalise import Normaliser

MODEL = "spiece.model"
# The trainer skips longer lines; 1,000 characters stay under its 4,192 bytes in any script.
LONGEST_LINE = re.compile(r".{1,1000}(?: |$)|.{1000}", re.DOTALL)
# Sums are split by thread, so a fixed count gives the same model on any machine.
TRAINER_THREADS = 8
SCORE_STEPS = 256  # in a nat


def sample(lines: Iterable[str], corpus_bytes: int, settings: TokenizerSettings) -> Iterator[str]:
    """Yields normalised lines from the whole corpus, as many as `sample_mb` allows."""
    normalise = Normaliser(settings.uncased, settings.strip_marks)
    share, draw = settings.sample_mb * 1e6 / corpus_bytes, random.Random(settings.seed).random
    for line in lines:
        if draw() < share:
            yield from LONGEST_LINE.findall(normalise(line))


def train(lines: Iterable[str], settings: TokenizerSettings, setting: str, *, exact: bool) -> bytes:
    """Trains a SentencePiece model.

    `setting` names the vocabulary's size in the config. Unless `exact`, that is only a ceiling.
    """
    model, text = io.BytesIO(), list(lines)
    if not text:
        raise UserError("The tokenizer's sample holds no text. Raise xlnet.tokenizer.sample_mb.")
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(text),
            model_writer=model,
            vocab_size=settings.vocab_size,
            hard_vocab_limit=exact,
            character_coverage=settings.character_coverage,
            control_symbols=list(symbols.CONTROL),
            user_defined_symbols=list(symbols.USER_DEFINED),
            num_threads=TRAINER_THREADS,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        if most := re.search(r"value <= (\d+)", str(error)):
            reason = f"is more than this text can fill. Use {most[1]} or fewer, or add text."
        elif least := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            reason = f"is less than this text's alphabet. Use {least[1]} or more."
        else:
            reason = f"could not be trained on this text. SentencePiece says: {error}"
        raise UserError(f"{setting}: {settings.vocab_size} {reason}") from error
    return _with_exact_sums(model.getvalue())


def _with_exact_sums(model: bytes) -> bytes:
    """Rounds the scores so that they add up exactly.

    Otherwise rounding decides between equal spellings, such as 0 + 00 and 00 + 0, and it does so
    differently in SentencePiece and in transformers.
    """
    proto = sentencepiece_model_pb2.ModelProto.FromString(model)  # type: ignore[attr-defined]
    for piece in proto.pieces:
        piece.score = round(piece.score * SCORE_STEPS) / SCORE_STEPS
    return bytes(proto.SerializeToString())


def load(model: Path) -> SentencePieceProcessor:
    """Refuses a model in which ordinary text would act as a separator."""
    pieces: SentencePieceProcessor = open_pieces(model)
    for number, expected in enumerate(symbols.RESERVED):
        found = pieces.id_to_piece(number) if number < pieces.vocab_size() else None
        if found != expected or (expected in symbols.CONTROL and not pieces.is_control(number)):
            raise UserError(
                f"{model}: id {number} is {found!r}, where XLNet needs the special piece "
                f"{expected}. Train it with control_symbols={','.join(symbols.CONTROL)} and "
                "user_defined_symbols=<eop>, or remove xlnet.tokenizer.path."
            )
    return pieces
