"""Files as public datasets and game assets have them, through the workflow and its images."""

import csv
import json
import shutil
import textwrap

import numpy as np
import pytest

from harness import TINY_XLNET, Study
from made_up_tasks import as_conll, as_squad, paragraphs, sentences, write_rows
from scenes import changed_glb
from surefoot.demo.mocap import take
from surefoot.finetuning.labelled import Labelled
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.store.store import Store

WALK, WAVE = (
    take(action, "slowly", np.random.default_rng(5))
    for action in ("walks forward", "waves the left hand")
)
SENTENCES, PARAGRAPHS = sentences(30), paragraphs(20)
TAGS = ["O", "B-PER", "I-PER", "B-LOC"]
SRT = """1
00:00:01,000 --> 00:00:02,000
<i>Who has seen</i>
the ladder?

2
00:00:02,500 --> 00:00:04,000
{\\an8}It leant on the barn,

3
00:00:04,000 --> 00:00:05,000
back in
1984
"""
VTT = """WEBVTT

NOTE made by a program,
and never checked

opening
00:01.000 --> 00:02.000 align:start
<v Ann>Salt &amp; pepper, please.

00:02.000 --> 00:03.000
Here you are.
"""
PROSE = (
    "We sowed {0} on six plots, and counted the plants in every week of the summer. Those on the "
    "slope came up later than the others, and yet they bore more by the end of the season. We "
    "think that the soil there drains better, and we mean to measure that in the coming year."
)


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def with_soles(document, nodes):
    del document.all("skins")[0]["inverseBindMatrices"]
    for name, node in nodes.items():
        if "Foot" in name:
            (end,) = (document.all("nodes")[child] for child in node["children"])
            end.update(name=name.replace("Foot", "Sole"), translation=[0, -0.07, 0.004])


def with_pointers(document, _):
    document.json["extensionsUsed"] = ["KHR_animation_pointer"]
    for channel in document.all("animations")[0]["channels"]:
        pointer = {"pointer": "/nodes/{node}/{path}".format(**channel["target"])}
        channel["target"] = {"path": "pointer", "extensions": {"KHR_animation_pointer": pointer}}


def write_captures(folder, takes):
    shutil.copytree(takes, folder)
    values = bvh.parse(WALK).values
    on_the_spot, frozen = values.copy(), values[[5] * 40]
    on_the_spot[:, [0, 2]] = 0
    files = {
        "cycle.bvh": (bvh.with_motion(WALK.encode(), on_the_spot), "walks forward"),
        "treadmill.bvh": (bvh.with_motion(WALK.encode(), on_the_spot), "Walk_InPlace"),
        "frozen.bvh": (bvh.with_motion(WALK.encode(), frozen), "walks"),
        "control.glb": (changed_glb(WALK, lambda *_: None), "Walk_Turn_L90_01"),
        "soles.glb": (changed_glb(WALK, with_soles), "walks # slowly"),
        "pointers.glb": (changed_glb(WALK, with_pointers), "walks"),
    } | {
        f"unlabelled{number}.bvh": (WAVE.encode(), mark)
        for number, mark in enumerate(["nan", "N/A", "#N/A", "123", "#VALUE!"])
    }
    with (folder / "captions.tsv").open("a") as table:
        for name, (content, caption) in files.items():
            (folder / name).write_bytes(content)
            table.write(f"{name}\t{caption}\n")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, takes):
    study = Study(tmp_path_factory.mktemp("captures"))
    write_captures(study.folder / "mocap", takes)
    source = {"path": "mocap", "captions": "mocap/captions.tsv"}
    study.configure(motion={"preset": "small", "dataset": {"sources": source}})
    study.run("motion_dataset")
    return study.results / "motion/dataset"


def test_what_would_be_learnt_wrongly_is_left_out_by_name(dataset):
    with (dataset / "rejected.tsv").open() as file:
        reasons = dict(list(csv.reader(file, delimiter="\t"))[1:])
    assert reasons.pop("cycle").startswith("it stays on the spot while its feet slide")
    assert reasons.pop("frozen").startswith("no joint moves")
    assert reasons == {f"unlabelled{number}": "it has no caption" for number in range(5)}
    assert "treadmill" in (dataset / "all.txt").read_text().split()


def test_a_label_with_an_abbreviated_side_has_no_mirror(dataset):
    assert "control\tWalk_Turn_L90_01" in (dataset / "unmirrored.tsv").read_text()
    assert not (dataset / "texts/Mcontrol.txt").exists()


def test_a_caption_with_a_number_sign_keeps_humanml3ds_four_fields(dataset):
    assert (dataset / "texts/soles.txt").read_text().split("#")[::3] == ["walks slowly", "0.0\n"]


def test_a_joint_under_the_ankle_is_no_toe_and_pointers_animate_nodes(dataset):
    def pitch(joints):
        feet = joints[:, 7:9] - joints[:, 10:12]
        return np.degrees(np.arcsin(feet[..., 1] / np.linalg.norm(feet, axis=2)))

    control, soles, pointers = (
        np.load(dataset / f"new_joints/{name}.npy") for name in ("control", "soles", "pointers")
    )
    assert np.abs(pitch(soles) - pitch(control)).max() < 10
    assert np.array_equal(pointers, control)


def test_subtitles_give_their_speech_and_abstracts_are_documents(tmp_path):
    crops = "oats", "beans", "flax", "rye"
    abstracts = (
        f"{number}. A trial of {crop}.\n\n{textwrap.fill(PROSE.format(crop), 72)}\n\nID: {number}\n"
        for number, crop in enumerate(crops, 1)
    )
    (text := tmp_path / "text").mkdir()
    for name, content in {"a.srt": SRT, "b.vtt": VTT, "c.txt": "\n\n".join(abstracts)}.items():
        (text / name).write_text(content)
    study = Study(tmp_path).configure(xlnet={"corpus": {"files": "text", "held_out": 0}})
    study.run("tokenizer", "--until", "corpus")
    (corpus,) = Store(study.results).artifacts("corpus")
    first, second, *others = corpus.file("train-000000.txt").read_text().strip().split("\n\n")
    assert first == "Who has seen the ladder?\nIt leant on the barn, back in 1984"
    assert second == "Salt & pepper, please.\nHere you are."
    assert [[crop for crop in crops if crop in each] for each in others] == [[c] for c in crops]


def tables_of_tags():
    """Each is a file's content, and the keys that it needs."""
    columns = [list(map(list, zip(*each, strict=True))) for each in SENTENCES]
    numbered = [[(str(n), *pair) for n, pair in enumerate(each, 1)] for each in SENTENCES]
    numbers = as_lines({"tokens": w, "ner_tags": list(map(TAGS.index, t))} for w, t in columns)
    nested = [[(*row, "B-ORG" if row[2] == "I-PER" else "O") for row in each] for each in numbered]
    return {
        "clean.conll": (as_conll(SENTENCES), {}),
        "five.iob2": (as_conll([[(*row, "-", "ann") for row in each] for each in numbered]), {}),
        "nested.tsv": (as_conll(nested), {"columns": {"tags": "3"}}),
        "middle.bmes": (as_conll(SENTENCES, " ").replace("I-PER", "M-PER"), {}),
        "numbers.jsonl": (numbers, {"tag_names": TAGS}),
        "python.csv": (columns, {}),
        "numpy.csv": ([list(map(np.array, each)) for each in columns], {}),
    }


def tables_of_questions():
    flat = [
        {"context": each["context"], "question": asked["question"], "answers": asked["answers"]}
        for each in PARAGRAPHS
        for asked in each["qas"]
    ]
    reworded = json.loads(as_squad(PARAGRAPHS))
    for asked in (q for each in reworded["data"][0]["paragraphs"] for q in each["qas"]):
        asked["answers"].append({"text": "in other words", "answer_start": -1})
    return {
        "clean.json": (as_squad(PARAGRAPHS), {}),
        "under_data.json": (json.dumps({"version": 1, "data": flat}, indent=1), {}),
        "list.json": (json.dumps(flat), {}),
        "reworded.json": (json.dumps(reworded), {}),
    }


def read_in_one_study(folder, stories, task, tables):
    variants = {}
    for name, (content, keys) in tables.items():
        if isinstance(content, str):
            (folder / name).write_text(content)
        else:
            write_rows(folder / name, content, ("tokens", "ner_tags"))
        variants[name] = {"xlnet": {"finetune": {"table": name, "task": task, **keys}}}
    xlnet = TINY_XLNET | {"corpus": {"files": str(stories)}}
    study = Study(folder).configure(xlnet=xlnet, variants=variants)
    return study, study.attempt("--keep-going", "--until", "read_labels")


def test_tags_are_read_alike_in_every_layout(tmp_path, stories):
    study, (status, screen) = read_in_one_study(tmp_path, stories, "tagging", tables_of_tags())
    digests = [each.digest for each in Store(study.results).artifacts("read_labels")]
    assert (status, len(digests), len(set(digests))) == (0, 7, 1), screen


def test_tags_in_doubt_stop_the_run_with_the_key_that_settles_them(tmp_path, stories):
    tables = {name: (tables_of_tags()[name][0], {}) for name in ("nested.tsv", "numbers.jsonl")}
    _, (status, screen) = read_in_one_study(tmp_path, stories, "tagging", tables)
    assert (status, "`columns: {tags: 3}`" in screen, "tag_names" in screen) == (1, True, True)


def test_questions_are_read_alike_and_a_reworded_answer_counts_in_scoring(tmp_path, stories):
    study, (status, screen) = read_in_one_study(
        tmp_path, stories, "answering", tables_of_questions()
    )
    found = [Labelled.of(each).splits for each in Store(study.results).artifacts("read_labels")]
    reworded, *others = sorted(found, key=lambda splits: -len(splits["test"][0].label))
    assert (status, others) == (0, [others[0]] * 3), screen
    for split, rows in reworded.items():
        expected = [[*row.label, [-1, "in other words"]] for row in others[0][split]]
        assert [row.label for row in rows] == expected
