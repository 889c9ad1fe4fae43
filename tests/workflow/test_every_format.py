"""Each format of text and of captures goes through `surefoot init` and the workflow's images."""

import base64
import bz2
import gzip
import json
import lzma
import shutil
import struct
import subprocess

import numpy as np
import openpyxl
import pyarrow as pa
import yaml
from pyarrow import parquet

from harness import TINY_XLNET, contents, surefoot
from made_up_amass import save, take, write_body_models
from made_up_tasks import write_rows, xls
from scenes import as_glb, in_blender
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.formats.bvh import parser as bvh

CAPTURES = "bvh", "npy", "glb", "gltf", "fbx", "vrm", "vrma", "npz"


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def write_arrow(path, table):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


TEXTS = {
    "txt": lambda path, text: path.write_text(text),
    "txt.gz": lambda path, text: path.write_bytes(gzip.compress(text.encode())),
    "txt.xz": lambda path, text: path.write_bytes(lzma.compress(text.encode())),
    "txt.bz2": lambda path, text: path.write_bytes(bz2.compress(text.encode())),
    "txt.zst": lambda path, text: path.write_bytes(
        pa.compress(text.encode(), "zstd", asbytes=True)
    ),
    "jsonl": lambda path, text: path.write_text(json.dumps({"text": text}) + "\n"),
    "csv": lambda path, text: write_rows(path, [(text, 1)], ("text", "page")),
    "tsv": lambda path, text: write_rows(path, [(text, 1)], ("text", "page"), delimiter="\t"),
    "xlsx": lambda path, text: write_workbook(path, [["text"], [text]]),
    "xlsm": lambda path, text: write_workbook(path, [["text"], [text]]),
    "xls": lambda path, text: xls(path, [["text"], [text]]),
    "srt": lambda path, text: path.write_text(f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n"),
    "parquet": lambda path, text: parquet.write_table(pa.table({"text": [text]}), path),
    "arrow": lambda path, text: write_arrow(path, pa.table({"text": [text]})),
}


def as_gltf(glb):
    (length,) = struct.unpack_from("<I", glb, 12)
    document, buffer = json.loads(glb[20 : 20 + length]), glb[28 + length :]
    encoded = base64.b64encode(buffer).decode()
    document["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{encoded}"
    return json.dumps(document)


def write_captures(folder, takes, scratch):
    """Each file is named after its format, and holds another take."""
    originals = dict(zip(CAPTURES, sorted(takes.glob("*.bvh"))[::2], strict=False))
    scenes = {kind: as_glb(path.read_text()) for kind, path in originals.items()}
    folder.mkdir()
    shutil.copy(originals["bvh"], folder / "bvh.bvh")
    np.save(folder / "npy.npy", humanml3d_joints(bvh.read(originals["npy"])))
    for kind in ("glb", "vrm", "vrma"):
        (folder / f"{kind}.{kind}").write_bytes(scenes[kind])
    (folder / "gltf.gltf").write_text(as_gltf(scenes["gltf"]))
    (scratch / "a.glb").write_bytes(scenes["fbx"])
    options = "add_leaf_bones=False, bake_anim_use_nla_strips=False"
    in_blender(f"load('a.glb')\nbpy.ops.export_scene.fbx(filepath='fbx.fbx', {options})", scratch)
    shutil.copy(scratch / "fbx.fbx", folder)
    save(folder / "npz.npz", take(0, frames=121))


def test_every_format_reaches_the_corpus_or_the_dataset(tmp_path, stories, takes, need):
    need("blender", "blender")
    surefoot("init", study := tmp_path / "study [v2]").check_returncode()
    (text := study / "text").mkdir()
    shutil.copy(stories, text)
    for suffix, write in TEXTS.items():
        write(text / f"a.{suffix}", f"This was saved as {suffix}.")
    for name in ("a.txt.bak", "a.txt~"):
        (text / name).write_text("This is an editor's backup.")
    (text / "saved").mkdir()
    write_arrow(text / "saved/data-00000-of-00001.arrow", pa.table({"text": ["By `datasets`."]}))
    write_captures(study / "mocap", takes, tmp_path)
    write_body_models(study / "models")
    rows = [("id", "caption"), *((kind, "a person moves") for kind in CAPTURES)]
    write_workbook(study / "captions.xlsx", rows)
    source = {"path": "mocap", "captions": "captions.xlsx", "body_models": "models"}
    config = {
        "xlnet": TINY_XLNET | {"corpus": {"files": "text"}},
        "motion": {"preset": "small", "dataset": {"sources": source, "mirror": False}},
    }
    (study / "config.yaml").write_text(yaml.safe_dump(config))

    command = ["./run", "snakemake", "tokenizer", "motion_dataset", "--cores=2"]
    done = subprocess.run(command, cwd=study, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    corpus = b"".join(contents(study / "results/store/corpus").values()).decode()
    assert [suffix for suffix in TEXTS if f"saved as {suffix}." not in corpus] == []
    assert ("backup" in corpus, "By `datasets`." in corpus) == (False, True)
    dataset = study / "results/motion/dataset"
    clips = {name.rpartition("/")[2] for name in (dataset / "all.txt").read_text().split()}
    assert clips == set(CAPTURES), (dataset / "rejected.tsv").read_text()
    assert json.loads((dataset / "manifest.json").read_text())["image"].startswith("data-")
