"""What the manual shows is what the product takes."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from surefoot import ROOT
from surefoot.cli.__main__ import app
from surefoot.config.dotted import known_settings
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.variants import runs_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SPLITS = "train", "dev", "test"


def blocks(language):
    found = (re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S) for page in PAGES)
    return [block for of_page in found for block in of_page]


def commented_in(text):
    return re.sub(r"^( *)# (\w+: [\[{])", r"\1\2", text, flags=re.M)


@pytest.mark.parametrize(
    "text",
    [*blocks("yaml"), commented_in((ROOT / "config/config.yaml").read_text())],
    ids=lambda text: "",
)
def test_a_config_has_no_mistake_but_for_the_files_that_it_names(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = ["mocap/captions.tsv", "labelled.tsv", "blimp.tsv", "cola/train.csv", "cola/dev.csv"]
    tables += (f"litbank/{s}.conll" for s in SPLITS)
    for name in ("text/a.txt", "novels/a.txt", "mocap/a.bvh", "amass/a.npz", *tables):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    config, mistakes = yaml.safe_load(text), []
    if "partition" in config:
        config = {"site": config, "xlnet": {"preset": "demo"}}
    try:
        runs_of(resolve(config), config)
    except ConfigError as error:
        mistakes = error.mistakes
    assert [str(m) for m in mistakes if "does not exist" not in m.reason] == []


def test_every_command_line_parses():
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = [found[1] for line in lines if (found := re.search(r"surefoot (\w[^&#|>]*)", line))]
    chosen = {
        app.parse_args(shlex.split(each), exit_on_error=False)[0].__name__ for each in commands
    }
    assert chosen >= {"init", "doctor", "compare", "predict", "generate", "caption"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_every_dotted_key_exists(page):
    text = page.read_text()
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', text):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in (re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)
    sections = (
        "xlnet|encoder|motion|resources|corpus|tokenizer|records|train|dataset|evaluator|scoring"
    )
    for key in re.findall(rf"`((?:{sections})\.(?!json)[a-z_.]+[a-z])[`:]", text):
        assert any(f".{known}".endswith(f".{key}") for known in known_settings()), key
