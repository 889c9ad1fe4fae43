"""A language that the config states settles what the captions' words would leave to a guess."""

import shutil

import pytest

from harness import Steps, build_dataset
from surefoot.artifacts import Artifact
from surefoot.captions.encoder_check import require_readable_captions
from surefoot.captions.inflection import conjugated, related_forms, with_endings
from surefoot.config.resolve import ConfigError, resolve
from surefoot.mocap.augmenting.captioned import joined_pairs
from surefoot.mocap.augmenting.splices import Splicer
from surefoot.mocap.samples import MotionData


@pytest.fixture
def slang(takes, tmp_path):
    """The captions are English, in words that no list of ours has."""
    folder = shutil.copytree(takes, tmp_path / "takes")
    ids = [path.stem for path in sorted(folder.glob("*.bvh"))]
    rows = (f"{name}\tninja pogo leftwards, variation {n}\n" for n, name in enumerate(ids))
    (folder / "captions.tsv").write_text("id\tcaption\n" + "".join(rows))
    return {"path": str(folder), "captions": str(folder / "captions.tsv")}


def captions_of_mirrors(dataset):
    return {path.read_text().partition(",")[0] for path in dataset.glob("texts/M*.txt")}


def test_captions_that_are_stated_to_be_english_are_mirrored_and_encoded(slang, tmp_path):
    assert captions_of_mirrors(build_dataset(tmp_path / "auto", [slang])) == set()
    stated = build_dataset(tmp_path / "en", [slang], language="EN")
    assert captions_of_mirrors(stated) == {"ninja pogo rightwards"}
    with pytest.raises(ConfigError, match=r"reads only English.*motion\.dataset\.language"):
        require_readable_captions(resolve({"motion": {"dataset": {"sources": slang}}}).motion)
    dataset = {"sources": slang, "language": "en"}
    require_readable_captions(resolve({"motion": {"dataset": dataset}}).motion)


def test_captions_of_another_stated_language_are_not_mirrored_joined_or_encoded(takes, tmp_path):
    dataset = {"sources": {"path": str(takes), "captions": f"{takes}/captions.tsv"}}
    config = {"motion": {"dataset": dataset | {"language": "de"}}}
    steps = Steps(tmp_path, config)
    assert captions_of_mirrors(steps.make("dataset")) == set()
    data = MotionData(Artifact.open(steps.make("verify_dataset")))
    assert list(joined_pairs(Splicer(data))) == []
    data.language = "auto"
    assert list(joined_pairs(Splicer(data))) != []
    with pytest.raises(ConfigError, match="reads only English"):
        require_readable_captions(resolve(config).motion)


@pytest.mark.parametrize("verb", ["walk", "wave", "hop", "crouch"])
def test_a_verbs_written_forms_are_known_as_that_verb(verb):
    for form in conjugated(verb):
        assert with_endings(verb)[form] == verb
        assert verb in related_forms(form)
