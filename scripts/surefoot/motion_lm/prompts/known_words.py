"""Which words of a prompt a model can read."""

from tokenizers import Tokenizer

from surefoot.captions.english import word_set, words_of
from surefoot.captions.inflection import related_forms
from surefoot.captions.language import Language
from surefoot.motion_lm.model import MotionModel

SAY_NOTHING = word_set(
    "a an the this that some someone somebody something person people man woman human figure "
    "character guy he she they it his her their its him them s is are was were be being been do "
    "does doing did and or but then while as of to in on at by for with from into please make "
    "makes show let i want see who which very like"
)
LETTERS_A_PIECE = 3
"""A tokenizer breaks a word that it has never met into shorter pieces than this, on average."""
PRETRAINED_PIECES = 10_000
"""A vocabulary beyond this size is pretrained."""


def _pieces(tokenizer: Tokenizer, word: str) -> int:
    """Counts the word's pieces, or returns 0 if the tokenizer loses some of its letters."""
    ids = tokenizer.encode(f" {word}", add_special_tokens=False).ids
    if "".join(tokenizer.decode(ids).split()) != word:
        return 0
    return sum(bool(tokenizer.decode([piece]).strip()) for piece in ids)


def _knows(tokenizer: Tokenizer, word: str) -> bool:
    pieces = _pieces(tokenizer, word)
    # Scripts without spaces, from Thai on, have about a piece for each character.
    if pieces and (len(word) >= LETTERS_A_PIECE * pieces or max(word) > "\u0e00"):
        return True
    return any(_pieces(tokenizer, form) == 1 for form in (word, *related_forms(word)))


def known_and_unknown(model: MotionModel, prompt: str) -> tuple[list[str], list[str]]:
    """Divides the words that matter into those that the model knows and those that it does not.

    Pieces that were learned from a few captions split even those captions' words into letters.
    Without a pretrained vocabulary, a word therefore counts as known if it can be spelt.
    """
    own, encoder = model.vocabulary.tokenizer, model.text_encoder
    words = [w for w in dict.fromkeys(words_of(prompt)) if w not in SAY_NOTHING and not w.isdigit()]
    if encoder or model.vocabulary.size > PRETRAINED_PIECES:
        # An English vocabulary has pieces of other languages' words, and none of their meaning.
        is_read = encoder and (Language().is_english(prompt) or not encoder.reads_only_english)
        tokenizers = [own, encoder.tokenizer] if encoder and is_read else [own]
        known = [word for word in words if any(_knows(each, word) for each in tokenizers)]
    else:
        known = [word for word in words if _pieces(own, word)]
    return known, [word for word in words if word not in known]
