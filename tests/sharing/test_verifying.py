"""`verify` passes a sound study or pack, and names what has changed in any other."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

from harness import surefoot
from surefoot.artifacts import Artifact
from surefoot.disk import checksum, files_under, write_json
from surefoot.disk.self_checksums import fill_in
from surefoot.errors import UserError
from surefoot.sharing.archive import SUMS, Pack
from surefoot.sharing.verifying import audit_of, audit_of_pack


def flip(path, rng):
    content = bytearray(original := path.read_bytes())
    # Half of the flips hit the end, where a file has its own checksum and a zip its directory.
    start = max(0, len(content) - 150) if rng.random() < 0.5 else 0
    content[rng.randrange(start, len(content))] ^= 1 << rng.randrange(8)
    path.chmod(0o644)
    path.write_bytes(content)
    return original


def test_a_sound_study_its_public_folders_and_its_pack_are_verified(authors, pack, tmp_path):
    shutil.copytree(authors.results / "xlnet/finetune", tmp_path / "alone")
    shutil.unpack_archive(pack, tmp_path / "unpacked")
    folders = ("", "xlnet/finetune", "motion", "motion/model", "motion/evaluator")
    for each in (*(authors.results / name for name in folders), pack, *tmp_path.iterdir()):
        assert "is sound" in authors.surefoot("verify", each)
    subprocess.run(["sha256sum", "--check", "--quiet", SUMS], cwd=tmp_path / "unpacked", check=True)


def test_an_edited_score_and_an_edited_weight_are_each_named(copy, tmp_path):
    metrics = copy.read(score := "xlnet/finetune/metrics.json")
    metrics["rows"]["pretrained"]["accuracy"]["mean"] = 0.912
    write_json(copy.results / score, metrics)
    with (copy.results / (weights := "xlnet/model/model.safetensors")).open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"edit")
    done = surefoot("verify", "results", cwd=copy.folder)
    assert done.returncode == 1
    assert re.findall(r"results/(\S+) has changed", done.stderr) == [score, weights]
    alone = shutil.copytree(copy.results / "xlnet/finetune", tmp_path / "alone")
    assert f"{alone}/metrics.json has changed" in surefoot("verify", alone).stderr
    assert weights in surefoot("pack", "results", "--out", "x.zip", cwd=copy.folder).stderr
    assert not (copy.folder / "x.zip").exists()


def test_a_result_whose_input_is_gone_or_is_another_breaks_the_chain(copy):
    (model,) = copy.results.glob("store/train_vae/*/")
    made = Artifact.open(model).manifest
    made.model_copy(update={"facts": made.facts | {"more": 1}}).write(model)
    shutil.rmtree(next(copy.results.glob("store/corpus/*/")))
    causes = " ".join(audit_of(copy.results).faults.values())
    assert "is not the result of vae that" in causes
    assert "is missing, and tokenizer was made from it" in causes


def test_a_page_or_a_table_that_shows_other_numbers_is_named_despite_its_checksum(copy):
    shown = f"{copy.read('motion/metrics.json')['rows']['stage3']['fid']['mean']:.2f}"
    page = copy.results / "report.html"
    page.write_text(
        re.sub(rf"<span>{shown[:-1]}\d*</span>", "<span>0.001</span>", page.read_text())
    )
    fill_in(page)
    sheet = copy.results / "xlnet/finetune/metrics.csv"
    sheet.write_text(re.sub(r"(?m)^pretrained,[^,]+", "pretrained,0.912", sheet.read_text()))
    made = Artifact.open(sheet.parent).manifest
    made.checksums["metrics.csv"] = checksum(sheet)
    made.write(sheet.parent)
    assert "does not show the stored" in audit_of(copy.results).faults[page]
    alone = shutil.copytree(sheet.parent, copy.folder / "alone")
    assert "does not show the stored" in audit_of(alone).faults[alone / "metrics.csv"]


def test_one_flipped_bit_in_any_result_is_named(copy):
    rng, kinds = random.Random(0), {}
    for path in sorted(files_under(copy.results)):
        top = path.relative_to(copy.results).parts[0]
        if top not in ("logs", "work") and path.name[0] != "." and path.stat().st_size:
            kinds.setdefault((top, path.suffix, path.name == "manifest.json"), []).append(path)
    records = [*copy.results.glob("store/*.json"), *copy.results.glob("store/files/*")]
    for path in (*records, *(rng.choice(each) for each in kinds.values())):
        original = flip(path, rng)
        assert path in audit_of(copy.results).faults
        path.write_bytes(original)
    assert not audit_of(copy.results).faults


def test_one_flipped_bit_anywhere_in_a_pack_is_caught(pack, tmp_path):
    rng, own = random.Random(0), Path(shutil.copy(pack, tmp_path))
    for _ in range(16):
        original = flip(own, rng)
        try:
            faults = audit_of_pack(Pack(own)).faults
        except UserError as error:
            faults = [error]
        assert any(str(own) in str(each) for each in faults)
        own.write_bytes(original)
