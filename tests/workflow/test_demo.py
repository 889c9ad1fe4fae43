"""The whole DAG, in its images, with made-up data and a few steps of each training."""

import base64
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import made_up_amass
from harness import TINY_MOTION, TINY_XLNET, Study, jobs_in, surefoot
from surefoot import ROOT, load_motion_model
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged, nested
from surefoot.demo.mocap import write_takes
from surefoot.report.graph import dag_of
from surefoot.report.results import Results
from surefoot.wording.scores import shown

CONFIG = {
    "xlnet": merged(TINY_XLNET, nested("train.mem_len", 0)),
    "motion": merged(TINY_MOTION, nested("evaluator.word_vectors.source", "xlnet")),
}
HOSTILE = "<script>alert(1)</script>"
STAGES = ["stage1", "stage2_align", "stage2_instruct", "stage3"]
SCORING = {"evaluate", "write_report"}
AFTER_XLNET = {
    "export",
    "fill_in",
    "word_vectors",
    "train_evaluator",
    "verify_evaluator",
    *STAGES,
    *SCORING,
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    takes = tmp_path_factory.mktemp("takes")
    write_takes(takes, takes_of_each=1)
    table = takes / "captions.tsv"
    table.write_text(table.read_text().replace("a person", f"{HOSTILE} a person"))
    (takes / "torn.bvh").write_text((takes / "take001.bvh").read_text()[:400])
    table.write_text(table.read_text() + "torn\ta person is torn\n")
    CONFIG["motion"]["dataset"] = {"sources": {"path": str(takes), "captions": str(table)}}
    study = Study(tmp_path_factory.mktemp("demo") / "Jo's study").configure(**CONFIG)
    study.screen = study.run()
    return study


@pytest.fixture
def study(finished):
    """For dry runs, which change nothing but the config."""
    yield finished
    finished.configure(**CONFIG)


def test_every_output_of_the_design_is_made_in_an_image(finished):
    for name in (
        "xlnet/tokenizer/spiece.model",
        "xlnet/records/corpus_info.json",
        "xlnet/model/config.json",
        "xlnet/model/model.safetensors",
        "xlnet/huggingface/tokenizer.json",
        "motion/dataset/rejected.tsv",
        "motion/evaluator/finest.tar",
        "motion/model/model.safetensors",
        "motion/metrics.csv",
        "motion/metrics.tex",
        "logs/stage3.log",
        "report.html",
    ):
        assert (finished.results / name).stat().st_size
    for path in finished.results.rglob("manifest.json"):
        artifact = Artifact.open(path)
        artifact.check_files()
        assert re.fullmatch(r"(data|cpu)-[0-9a-f]{12}", artifact.manifest.image)
    assert {path.name for path in finished.folder.iterdir()} == {
        ".snakemake",
        "results",
        "study.yaml",
    }
    assert list(finished.results.glob("logs/tensorboard/stage3/*/events.*"))


def test_mem_len_0_trains(finished):
    assert finished.read("xlnet/model/manifest.json")["settings"]["train"]["mem_len"] == 0
    metrics = finished.read("xlnet/metrics.json")
    assert (metrics["steps"], metrics["world_size"], metrics["precision"]) == (6, 1, "fp32")
    assert all(2 < metrics[name] < 5 for name in ("train_loss", "val_loss", "unigram_entropy"))


def test_stage_3_validates_with_its_evaluator(finished):
    evaluator = Artifact.open(finished.results / "motion/evaluator").digest
    assert finished.read("motion/model/manifest.json")["inputs"]["evaluator"] == evaluator
    ((step, scores),) = finished.read("motion/model/history.json")["validations"]
    assert step == 3
    assert scores["mm_dist"] > 0
    metrics = finished.read("motion/metrics.json")
    assert metrics["evaluator"] == evaluator
    assert list(metrics["rows"]) == ["real", "shuffled", "frozen", "reversed", "vae", *STAGES]
    assert all(row["r_precision_3"]["n"] == 2 for row in metrics["rows"].values())


def test_each_trainers_cost_is_told_before_the_first_of_its_branch_starts(finished):
    screen = finished.screen
    assert screen.index("pretrain will take about") < screen.index("] pretrain: ")
    for name in ("vae", "text_model", "evaluator", *STAGES):
        assert re.search(
            rf"{name} will take about \d+ s, \d+ MB of memory and \d+ MB of disk", screen
        )
        assert screen.index("stage3 will take about") < screen.index(f"] {name}: ")


def test_a_model_no_better_than_its_baseline_is_flagged_on_screen_and_in_the_report(finished):
    flag = "The motion model is no better than its baseline"
    assert flag in finished.screen.partition("report: done")[2]
    assert flag in (finished.results / "report.html").read_text()


def test_the_screen_has_a_line_a_job_and_ends_with_the_verdict_and_what_to_do_next(finished):
    lines, summary = finished.screen.splitlines(), finished.screen.partition("report: done")[2]
    assert len(lines) <= 100
    assert {"corpus", "pretrain", "stage3", "report"} < jobs_in(finished.screen)
    assert f"held-out loss is {finished.read('xlnet/metrics.json')['val_loss']:.3f}" in summary
    assert "R-precision@3 is" in summary
    assert [line.split()[0] for line in lines[-3:]] == ["Done", "Open", "Try:"]


def test_the_dag_draws_each_step_under_its_name_even_when_it_is_finished(finished):
    drawn = set(re.findall(r'label = "(\w+)', finished.run("--dag")))
    assert {"corpus", "write_records", "pretrain", "rehearse_motion", *STAGES, *SCORING} < drawn


def test_the_report_opens_offline_with_every_picture_and_a_caption_stays_text(finished, browse):
    page = browse(finished.results / "report.html")
    assert (page["pictures"]["drawn"] > 17, page["pictures"]["broken"]) == (True, 0)
    for trainer in ("pretrain", "vae", *STAGES):
        assert f"{trainer}: loss" in page["text"]
    assert f"{HOSTILE} a person" in page["text"]
    for section in ("Steps", "Held-out text, filled in", "Time and memory", "Methods", "CIDEr"):
        assert section in page["text"]
    assert "has not finished" not in page["text"]


def test_the_report_opens_with_its_verdict_names_its_data_and_hands_over_its_table(
    finished, browse
):
    page = browse(finished.results / "report.html")
    assert "This run has a problem. Its text is made up" in page["text"][:400]
    assert CONFIG["motion"]["dataset"]["sources"]["captions"] in page["text"]
    assert [base64.b64decode(address.partition(",")[2]) for address in page["downloads"]] == [
        (finished.results / f"motion/metrics.{suffix}").read_bytes() for suffix in ("csv", "tex")
    ]


def test_the_report_fits_a_phone_and_follows_a_dark_theme(finished, browse):
    wide = browse(finished.results / "report.html")
    phone = browse(finished.results / "report.html", width=390, dark=True)
    assert (phone["smallest"] >= 9, phone["narrowest"] > 300) == (True, True)
    assert "stage3, after stage2_instruct" in phone["text"]
    assert wide["overflows"] == phone["overflows"] == []
    light, dark = (int(re.search(r"\d+", each["background"])[0]) for each in (wide, phone))
    assert dark < 64 < 192 < light


def test_print_keeps_the_rejected_clips_and_the_settings(finished, on_paper):
    text = on_paper(finished.results / "report.html")
    (rejected,) = Results.of(finished.results).rejected
    assert "torn" in rejected[0]
    assert "".join("".join(rejected).split()) in "".join(text.split())
    assert all(words in text for words in ("train.mem_len 0", "scoring.replications 2", "Hardware"))


def test_pasting_keeps_the_references_numbers_and_each_row_on_one_line(finished, browse):
    lines = browse(finished.results / "report.html")["pasted"].splitlines()
    assert any(line.startswith("[2] Yang et al.") for line in lines)
    against, *_ = (line.split("\t") for line in lines if line.startswith("shuffled\t"))
    assert re.fullmatch(r"-?\d\.\d{3} .*: (better|worse|no clear difference)", against[2])
    assert len(against) > 3


def test_the_pages_words_fit_its_numbers_and_name_the_hardware(finished, browse):
    text = browse(finished.results / "report.html")["text"]
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    assert f"The jobs ran on {' '.join((processor or os.uname().machine).split())}" in text
    for words in ("from 0 to 100", "A frozen pose glides", "not lemmatised", "Repeats"):
        assert words in text
    against = text.partition("Is the last stage better?")[2].partition("Each cell is")[0]
    assert all(stage in against for stage in STAGES[:-1])


def test_the_motion_table_compiles_on_a4_with_its_titles_and_all_its_columns(finished, in_latex):
    text = in_latex(finished.results / "motion/metrics.tex")
    assert all(title in text for title in ("Motions", "Captions", "not lemmatised"))
    scores = finished.read("motion/metrics.json")["rows"]["stage3"].values()
    assert all(shown(score).replace(" ", "") in text.replace(" ", "") for score in scores)


def test_a_comparison_of_motion_runs_fits_a_phone_and_a4(finished, browse, on_paper, tmp_path):
    for name in "ab":
        shutil.copytree(finished.results, tmp_path / name)
    done = surefoot("compare", "a", "b", cwd=tmp_path)
    assert max(map(len, done.stdout.splitlines())) <= 100, done.stderr
    page = browse(tmp_path / "comparison.html", width=390)
    assert (page["overflows"], page["smallest"] >= 9) == ([], True)
    for text in (page["text"], on_paper(tmp_path / "comparison.html")):
        assert "have identical weights, and the same validation FID" in text
        assert "Motion, the change from a" in text


def test_the_reports_dag_leaves_out_the_edges_that_a_longer_path_implies(finished):
    graph = dag_of(Results.of(finished.results))
    assert graph.are_adjacent("stage3", "evaluate")
    assert not graph.are_adjacent("stage1", "evaluate")


def test_the_export_has_a_card_that_the_hubs_library_reads(finished):
    from huggingface_hub import ModelCard

    card = ModelCard.load(finished.results / "xlnet/huggingface/README.md")
    assert card.data.library_name == "transformers"
    assert f"{finished.read('xlnet/metrics.json')['val_loss']:.3f} nats" in card.text


def test_a_dataset_states_its_skeleton(finished):
    assert finished.read("motion/dataset/manifest.json")["skeleton"] == "HumanML3D"


def test_a_run_that_has_not_finished_has_a_report_without_what_is_stale(
    finished, browse, on_paper, tmp_path
):
    results = shutil.copytree(finished.results, tmp_path / "results")
    for rule in ("stage2_instruct", "stage3", "evaluate"):
        shutil.rmtree(results / "store" / rule)
    assert surefoot("report", results).returncode == 0
    page = browse(results / "report.html", width=390)
    for text in (page["text"], on_paper(results / "report.html")):
        assert "Still to run: stage2_instruct, stage3, evaluate." in text
    assert page["overflows"] == []
    assert ("held-out loss is" in text, "R-precision@3 is" in text) == (True, False)


def test_a_run_stays_finished_when_other_cores_have_removed_its_shards(finished, tmp_path):
    results = shutil.copytree(finished.results, tmp_path / "results")
    for rule in ("encode", "write_records", "import_mocap"):
        shutil.rmtree(results / "store" / rule)
    assert Results.of(results).pending == []
    shutil.rmtree(results / "store/gather_records")
    pending = Results.of(results).pending
    assert pending[:4] == ["encode", "write_records", "records", "verify_records"]
    # What was made from the records holds only if they come out as before.
    assert ("pretrain" in pending, "vae" in pending) == (True, False)


def test_the_manuals_commands_run_on_a_finished_study(finished, takes, tmp_path):
    for name in ("results", "other/results"):
        shutil.copytree(finished.results, tmp_path / name, symlinks=True)
    shutil.copy(takes / "take002.bvh", tmp_path / "other.bvh")
    (tmp_path / "takes").mkdir()
    for name in ("take001.bvh", "take002.bvh"):
        shutil.copy(takes / name, tmp_path / "takes")
    model = load_motion_model(finished.results / "motion/model")
    model.save(walk := model.generate("a person walks", 100), tmp_path / "take.bvh")
    model.save(walk, tmp_path / "hero.glb")
    made_up_amass.save(tmp_path / "SMPLX_NEUTRAL.npz", made_up_amass.body_model(0, joints=55))
    (tmp_path / "prompts.txt").write_text("a person bows\na person waves\n")
    (tmp_path / "run").symlink_to(ROOT / "run")
    pages = "".join(
        (ROOT / f"docs/{page}.md").read_text() for page in ("first-run", "generating", "studies")
    )
    for name, header in (("scene", "text,seconds"), ("zigzag", "x,z")):
        (tmp_path / f"{name}.csv").write_text(re.search(f"{header}\n[^`]*", pages)[0])
    commands = re.findall(r"^\./run surefoot .*", pages, re.M)
    subprocess.run(["bash", "-ec", "\n".join(commands)], cwd=tmp_path, check=True)
    once, twice = ("walks", "scene", "zigzag", "edited"), ("longer", "joined", "many")
    wanted = dict.fromkeys(once, 1) | dict.fromkeys(twice, 2) | {"waves": 4}
    assert {name: len(list(tmp_path.glob(f"{name}/*.bvh"))) for name in wanted} == wanted
    assert {path.suffix for path in tmp_path.glob("walks/*")} >= {".glb", ".npz"}
    assert (tmp_path / "comparison.html").exists()
    captions = (tmp_path / "captions.tsv").read_text()
    assert re.findall(r"take\d+\.bvh", captions) == ["take001.bvh", "take002.bvh"]


def test_compare_warns_of_another_evaluator(finished, tmp_path):
    other = shutil.copytree(finished.results, tmp_path / "other")
    scores = next(other.glob("store/evaluate/*/manifest.json"))
    scores.write_text(
        scores.read_text().replace(finished.read("motion/metrics.json")["evaluator"], "0", 1)
    )
    done = surefoot("compare", finished.results, other, cwd=tmp_path)
    assert re.findall("warning: (.*?) \\(", " ".join(done.stdout.split())) == [
        "Motion scores do not compare: there is another evaluator"
    ], done.stderr


def test_a_second_run_has_nothing_to_do(finished):
    assert "Nothing to be done" in finished.run()


@pytest.mark.parametrize(
    ("changes", "redone"),
    [
        ({"xlnet.train.learning_rate": 0.01}, {"rehearse_xlnet", "pretrain", *AFTER_XLNET}),
        (
            {"motion.stages.stage2_instruct.learning_rate": 0.01},
            {"rehearse_motion", *STAGES[2:], *SCORING},
        ),
        ({"motion.vae.steps": 4}, {"rehearse_motion", "train_vae", "latents", *STAGES, *SCORING}),
        ({"motion.scoring.replications": 3}, {"rehearse_motion", *SCORING}),
        (
            {"seed": 1},
            {
                "rehearse_xlnet",
                "pretrain",
                "rehearse_motion",
                "train_vae",
                "latents",
                "train_text_model",
                *AFTER_XLNET,
            },
        ),
        (
            {"xlnet.records.seed": 1},
            {
                "write_records",
                "gather_records",
                "verify_records",
                "rehearse_xlnet",
                "pretrain",
                *AFTER_XLNET,
            },
        ),
        ({"resources.xlnet": {"devices": 2, "shards": 3, "threads": 1, "memory_gb": 9}}, set()),
        # The report names the results that were made in another image than today's.
        ({"resources.motion": {"devices": 2, "shards": 2, "accelerator": "gpu"}}, {"write_report"}),
        ({"containers": False}, {"write_report"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_change_redoes_exactly_what_reads_it(study, changes, redone):
    ((key, value),) = changes.items()
    assert study.configure(**merged(CONFIG, nested(key, value))).planned() == redone


def test_new_resources_rewrite_no_records_even_when_something_else_is_redone(study):
    changes = {"resources": {"xlnet": {"shards": 3}}, "xlnet": {"train": {"learning_rate": 0.01}}}
    assert study.configure(**merged(CONFIG, changes)).planned("xlnet") == {
        "rehearse_xlnet",
        "pretrain",
        "export",
    }


def test_surefoot_verify_passes_our_outputs_and_names_damage(finished, tmp_path):
    for name in ("xlnet/records", "motion/dataset"):
        done = surefoot("verify", finished.results / name)
        assert (done.returncode, "are sound" in done.stderr) == (0, True), done.stderr
    damaged = shutil.copytree(finished.results / "xlnet/records", tmp_path / "records")
    os.truncate(next(damaged.glob("tfrecords/train-*")), 1000)
    done = surefoot("verify", damaged)
    assert done.returncode == 1
    assert re.search(r"train-0-0.*, record \d+ .* cut short", done.stderr)
    assert "Traceback" not in done.stderr


def test_a_fault_in_stage_3s_validation_fails_the_run_before_any_training(tmp_path):
    checkout = shutil.copytree(
        ROOT, tmp_path / "checkout", ignore=shutil.ignore_patterns(".*", "results")
    )
    stage = checkout / "scripts/surefoot/motion_lm/training/stage.py"
    fault = "        assert not self.settings.train_text, 'word_embs is None'\n"
    stage.write_text(re.sub(r"(def validate.*\n)", rf"\1{fault}", stage.read_text()))
    study = Study(tmp_path / "study").configure(motion=TINY_MOTION)
    status, screen = study.attempt(f"--snakefile={checkout}/Snakefile", "--keep-going")
    assert status == 1
    assert "word_embs is None" in "\n".join(screen.splitlines()[-8:])
    assert "stage2_instruct will take" in (study.results / "logs/rehearse_motion.log").read_text()
    assert not [
        name
        for name in ("vae", "evaluator", "stage1")
        if (study.results / f"logs/{name}.log").exists()
    ]
