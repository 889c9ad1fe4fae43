import json
import re

import pytest
from sentencepiece import SentencePieceTrainer

from harness import TextBranch
from surefoot.artifacts import Artifact
from surefoot.config.sections.xlnet import TokenizerSettings
from surefoot.errors import UserError
from surefoot.text import fast_tokenizer, tokenizer
from surefoot.text.encoding import Encoder
from surefoot.text.normalise import Normaliser
from surefoot.text.symbols import EOD


@pytest.mark.parametrize("case", ["cased", "uncased"])
def test_normalised_text_and_ids_match_the_original(xlnet_reference, case):
    normalise = Normaliser(uncased=case == "uncased", strip_marks=True)
    encoder = Encoder(tokenizer.load(xlnet_reference / "spiece.model"), normalise)
    exported = fast_tokenizer.convert(encoder)
    examples = json.loads((xlnet_reference / "text_cases.json").read_text())
    assert any(example[case]["digit_comma_rule_applied"] for example in examples)
    for example in examples:
        text, theirs = example["input"], example[case]
        assert normalise(text) == theirs["normalized"]
        assert encoder.encode([text]) == [theirs["ids"]]
        if not theirs["digit_comma_rule_applied"]:
            assert exported.encode(text).ids == theirs["ids"], text


def test_a_trained_tokenizer_has_the_special_ids_of_the_original(xlnet_reference, tmp_path):
    text = xlnet_reference / "tokenizer_training_text.txt"
    branch = TextBranch(tmp_path, text, tokenizer={"vocab_size": 1000}).make_tokenizer()
    ours = Encoder.of(Artifact.open(branch.tokenizer)).vocabulary
    theirs = [
        line.split("\t")[0] for line in (xlnet_reference / "spiece.vocab").read_text().splitlines()
    ]
    assert len(ours) == len(theirs)
    assert ours[:17] == theirs[:17]


@pytest.mark.parametrize("language", ["th", "ko", "ar", "de", "zh"])
def test_marks_are_kept_and_the_exported_tokenizer_gives_the_same_ids(shared, tmp_path, language):
    path = shared / "data/text/languages" / f"{language}.txt"
    branch = TextBranch(tmp_path, path, tokenizer={"vocab_size": 1400}).make_tokenizer()
    encoder, lines = Encoder.of(Artifact.open(branch.tokenizer)), path.read_text().splitlines()
    ours, exported = encoder.encode(lines), fast_tokenizer.convert(encoder).encode_batch(lines)
    assert [theirs.ids for theirs in exported] == ours
    word = {"th": "ผู้ใหญ่", "ko": "한국", "ar": "أنظمة", "de": "größer", "zh": "系统"}[language]
    assert encoder.pieces.decode(encoder.encode([word])[0]) == word


def test_the_tokenizer_is_trained_on_the_text_that_it_will_encode(stories, tmp_path):
    branch = TextBranch(tmp_path, stories, tokenizer={"uncased": True}).make_tokenizer()
    assert not any(
        piece != piece.lower() for piece in Encoder.of(Artifact.open(branch.tokenizer)).vocabulary
    )


def test_a_very_long_line_takes_part_whole():
    line = "word " * 3000 + "ไทย" * 2000
    parts = list(tokenizer.sample([line], len(line), TokenizerSettings()))
    assert "".join(parts) == line
    assert max(len(part.encode()) for part in parts) < 4192


def test_too_large_a_vocabulary_is_refused_with_a_size_that_works(stories, tmp_path):
    with pytest.raises(UserError, match=r"xlnet.tokenizer.vocab_size: 32000 is more") as refusal:
        TextBranch(tmp_path, stories, tokenizer={"vocab_size": 32000}).make_tokenizer()
    size = int(re.search(r"Use (\d+)", str(refusal.value))[1])
    branch = TextBranch(tmp_path, stories, tokenizer={"vocab_size": size}).make_tokenizer()
    assert Artifact.open(branch.tokenizer).facts["vocab_size"] == size


def test_a_vocabulary_below_the_alphabet_is_refused_with_a_size_that_works(stories, tmp_path):
    with pytest.raises(
        UserError, match=r"vocab_size: 32 is less than this text's alphabet. Use \d+"
    ):
        TextBranch(tmp_path, stories, tokenizer={"vocab_size": 32}).make_tokenizer()


def test_a_tokenizer_without_the_special_ids_is_refused(stories, tmp_path):
    SentencePieceTrainer.train(
        input=stories, model_prefix=tmp_path / "own", vocab_size=120, minloglevel=2
    )
    with pytest.raises(UserError, match=r"own.model: id 3 is .* needs the special piece <cls>"):
        TextBranch(tmp_path, stories, tokenizer={"path": f"{tmp_path}/own.model"}).make_tokenizer()


def test_a_line_that_encodes_to_nothing_erases_no_boundary_and_ends_no_document(text_branch):
    encoder = Encoder.of(Artifact.open(text_branch.tokenizer))
    first, second = encoder.encode(["The poet", "bows."])
    stream = encoder.stream(
        ["The poet", "\N{ZERO WIDTH SPACE}", "bows.", "", "\x01", ""], use_eod=True
    )
    assert stream.ids.tolist() == [*first, *second, EOD]
    assert stream.starts_sentence.nonzero()[0].tolist() == [0, len(first)]


def test_a_tokenizer_for_another_script_reports_how_badly_it_fits(text_branch, tmp_path):
    assert Artifact.open(text_branch.tokenizer).manifest.figures["unknown_share"] == 0
    (tmp_path / "greek.txt").write_text("ψυχή\n")
    own = TextBranch(
        tmp_path, tmp_path / "greek.txt", tokenizer={"path": str(text_branch.tokenizer)}
    )
    figures = Artifact.open(own.make_tokenizer().tokenizer).manifest.figures
    assert figures == {"unknown_share": 0.5, "pieces_per_character": 0.5}  # a word mark, and <unk>
