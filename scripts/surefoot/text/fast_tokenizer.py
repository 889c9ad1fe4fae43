"""A SentencePiece model with our normalisation, as the `tokenizer.json` that transformers reads."""

import re

from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from surefoot.errors import UserError
from surefoot.text.encoding import Encoder
from surefoot.text.normalise import Normaliser, combining_marks
from surefoot.text.symbols import UNK, WORD_MARK


def _normalisers(normalise: Normaliser, charsmap: bytes) -> list[normalizers.Normalizer]:
    steps: list[normalizers.Normalizer] = [
        normalizers.Replace(Regex(r"[\s\x1c-\x1f]+"), " "),
        normalizers.Replace("``", '"'),
        normalizers.Replace("''", '"'),
    ]
    if normalise.strip_marks:
        marks = "".join(map(chr, combining_marks()))
        # SentencePiece puts Hangul syllables together again, and `Precompiled` alone does not.
        steps += [
            normalizers.NFKD(),
            normalizers.Replace(Regex(f"[{marks}]"), ""),
            normalizers.NFC(),
        ]
    if normalise.uncased:
        # Python lower-cases a word's last sigma to the final form, and this library does not.
        last_sigma = Regex(r"(?<=\p{Cased})\x{03A3}(?!\p{Case_Ignorable}*\p{Cased})")
        steps += [normalizers.Replace(last_sigma, "\N{GREEK SMALL LETTER FINAL SIGMA}")]
        steps += [normalizers.Lowercase()]
    if charsmap:
        steps += [normalizers.Precompiled(charsmap)]
    return [*steps, normalizers.Replace(Regex(" +"), " "), normalizers.Strip()]


def word_splitter(word: str) -> pre_tokenizers.PreTokenizer:
    """Keeps each match of the regular expression as a word of its own."""
    return pre_tokenizers.Split(Regex(word), "removed", invert=True)


def convert(encoder: Encoder, word: str | None = None) -> Tokenizer:
    """With `word`, running text gets the same pieces as the list of its words."""
    model = sentencepiece_model_pb2.ModelProto.FromString(  # type: ignore[attr-defined]
        encoder.pieces.serialized_model_proto()
    )
    if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
        raise UserError("Only a unigram SentencePiece model converts to tokenizer.json.")
    vocabulary = [(piece.piece, piece.score) for piece in model.pieces]
    tokenizer = Tokenizer(models.Unigram(vocabulary, UNK, model.trainer_spec.byte_fallback))
    charsmap = model.normalizer_spec.precompiled_charsmap
    tokenizer.normalizer = normalizers.Sequence(_normalisers(encoder.normalise, charsmap))
    # Text must never produce a control piece, so each one's spelling is cut after its "<".
    names = (re.escape(p.piece[1:]) for p in model.pieces if p.type in (p.CONTROL, p.UNKNOWN))
    cut = pre_tokenizers.Split(Regex(f"<(?={'|'.join(names)})"), "merged_with_previous")
    splits = [*([word_splitter(word)] if word else []), pre_tokenizers.Metaspace(WORD_MARK), cut]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splits)
    tokenizer.decoder = decoders.Metaspace(WORD_MARK)
    return tokenizer
