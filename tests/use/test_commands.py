"""`surefoot generate` and `surefoot caption`, from a copied model folder."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from harness import contents, surefoot
from made_up_amass import write_body_models
from scenes import changed_glb, validator_faults
from surefoot import ROOT
from surefoot.artifacts import Artifact
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.mocap.body.landmarks import humanml3d_joints
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.formats.recording import read_recording
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.generation.continuation import bridged, continued
from surefoot.motion_lm.model import MotionModel
from surefoot.use.inputs import as_features, read_clip


def features(path):
    return as_features(read_clip(path, CaptureSettings(), HUMANML3D), HUMANML3D)


@pytest.fixture(scope="module")
def model(stages, tmp_path_factory):
    return shutil.copytree(stages["stage3"].folder, tmp_path_factory.mktemp("copy") / "my model")


def test_a_seed_gives_the_same_files_whatever_the_count(model, tmp_path):
    for count in (1, 2):
        options = "--frames=41", f"--count={count}", "--seed=3", f"--out={tmp_path}/{count}"
        done = surefoot("generate", model, "--text", "../A walk; $(date)", *options)
        assert done.returncode == 0, done.stderr
    one, two = contents(tmp_path / "1"), contents(tmp_path / "2")
    assert sorted(one) == [
        f"a-walk-date_seed3_0.{end}" for end in ("bvh", "bvh.json", "gif", "npy", "npy.json")
    ]
    assert one.items() < two.items()
    assert len(set(two.values())) == 10
    assert np.load(next(tmp_path.glob("1/*.npy"))).shape == (41, 22, 3)
    assert Image.open(next(tmp_path.glob("1/*.gif"))).is_animated


def test_a_gap_is_filled_on_the_users_rig(model, takes, tmp_path):
    first, second = sorted(takes.glob("*.bvh"))[:2]
    options = "--frames=20", f"--rig={first}", f"--out={tmp_path}"
    done = surefoot("generate", model, "--between", first, second, *options)
    assert done.returncode == 0, done.stderr
    written, given = bvh.read(next(tmp_path.glob("*.bvh"))), [bvh.read(first), bvh.read(second)]
    assert repr(written.joints) == repr(given[0].joints)
    assert len(written.values) == 20 + sum(len(each.values) for each in given)


def test_an_animation_of_a_file_goes_on_in_the_formats_that_are_asked_for(model, shared, tmp_path):
    rigs, out = shared / "data/rigs", tmp_path / "out"
    clip, body = rigs / "kaykit_mage.glb/Walking_A", write_body_models(tmp_path / "models")
    options = f"--rig={rigs}/kenney_character.fbx", f"--body-model={body}", f"--out={out}"
    done = surefoot("generate", model, "--continue", clip, "--format", "glb,smpl", "npy", *options)
    assert done.returncode == 0, done.stderr
    assert sorted(contents(out)) == [
        f"walking_a_seed0_0.{end}" for end in ("glb", "npy", "npy.json", "npz")
    ]


def test_new_frames_join_the_given_clips_without_a_jump(stages, takes):
    model, rng = MotionModel.of(stages["stage3"]), np.random.default_rng(0)
    first, second = (features(takes / f"take0{n}.bvh") for n in (15, 19))
    longer = np.concatenate([first, continued(model, first, 30, rng)])
    joined = np.concatenate([first, bridged(model, first, second, 30, rng), second])
    for clip, seam in ((longer, len(first)), (joined, len(first)), (joined, len(first) + 30)):
        assert np.abs(clip[seam] - clip[seam - 1])[HUMANML3D.positions].max() < 0.05


def test_a_capture_gets_the_caption_that_scoring_gives_its_features(stages, model, takes, dataset):
    stored = dataset / "new_joint_vecs/take001.npy"
    assert np.array_equal(features(takes / "take001.bvh"), np.load(stored))
    (expected,) = MotionModel.of(stages["stage3"]).caption([np.load(stored)])
    expected = " ".join(expected.replace("<sep>", " ").split())  # Users see no special token.
    done = surefoot("caption", model, takes / "take001.bvh", stored)
    assert done.stdout == f"{takes}/take001.bvh\t{expected}\n{stored}\t{expected}\n", done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--text=a", "--frames=500"], 2, "196"),
        (["--text= "], 1, "--text has 0 characters"),
        ([], 1, "Give one of"),
        (["--text=a", "--rig=none.bvh"], 1, "none.bvh is not a file"),
        (["--text=a", "--format=FBX"], 1, "convert it in Blender"),
        (["--text=a", "--timeline=t.csv"], 1, "--text and --timeline do not go together"),
        (["--text=a", "--edit=clip.bvh"], 1, "--span START END"),
        (["--text=a", "--format=obj"], 1, "Choose among bvh, glb"),
        (["--text=a", f"--rig={__file__}", "--up=north"], 1, "--up north"),
        (["--text=a", "--fps=60"], 1, "use --out-fps"),
        (["--text=a", "--out-fps=1000"], 1, "--out-fps 1000"),
        (["--text=a", "--loop", "--path=p.csv"], 1, "--loop and --path do not go together"),
        (["--text=a", "--together=set.glb"], 1, "needs a file of --prompts"),
        (["--text=a", f"--rig={__file__}"], 1, "so it is not BVH"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(model, tmp_path, arguments, status, words):
    done = surefoot("generate", model, f"--out={tmp_path}", *arguments)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    assert not contents(tmp_path)


def test_no_prompt_overwrites_anothers_files_or_the_users_own(model, tmp_path):
    alike = "a person walks forward slowly and then turns around to the "
    (tmp_path / "a-walk_seed0_0.bvh").write_text("mine")
    for text in (f"{alike}left", f"{alike}right", "a walk", "a walk"):
        before = contents(tmp_path)
        done = surefoot("generate", model, "--text", text, "--frames=8", f"--out={tmp_path}")
        assert done.returncode == 0, done.stderr
        assert before.items() <= contents(tmp_path).items()
    assert len(contents(tmp_path)) == 1 + 3 * 5
    assert f"{tmp_path}/a-walk-2_seed0_0.bvh" in done.stdout.splitlines()


def test_a_set_of_loops_is_one_file_that_says_what_made_each(model, need, tmp_path):
    need("npm", "npm")
    (tmp_path / "set.csv").write_text(
        "name,text,seed,root_motion,frames\nWalk Fwd,walks,5,root,\n<Idle>,waves,,,20\n"
    )
    options = (
        "--prompts=set.csv",
        "--loop",
        "--root-motion=none",
        "--out-fps=30",
        "--together=set.glb",
    )
    assert surefoot("generate", model, *options, cwd=tmp_path).stdout == "set.glb\n"
    assert validator_faults((tmp_path / "set.glb").read_bytes()) == set()
    made = {
        each["name"]: each["extras"]["surefoot"]
        for each in Scene.read(tmp_path / "set.glb").document.all("animations")
    }
    assert [
        (name, each["text"], each["seed"], each["root_motion"]) for name, each in made.items()
    ] == [
        ("Walk Fwd", "walks", [5, 0], "root"),
        ("<Idle>", "waves", [0, 0], "none"),
    ]
    assert (made["<Idle>"]["model"], made["<Idle>"]["cycle"]["seconds"]) == (
        Artifact.open(model).digest,
        1,
    )
    assert "would be lost" in surefoot("generate", model, *options, cwd=tmp_path).stderr


def test_typed_prompts_are_answered_as_they_come_and_many_give_the_same_files(model, tmp_path):
    command = [
        ROOT / "run",
        "surefoot",
        "generate",
        model,
        "--frames=8",
        "--count=4",
        "--format=npy",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*command, "--prompts", "-", f"--out={tmp_path}/typed"], text=True, **pipes
    ) as typed:
        for line in ("walks", "x" * 600, "runs"):
            print(line, file=typed.stdin, flush=True)
            for number in range(4 * (len(line) < 9)):
                assert typed.stdout.readline() == f"{tmp_path}/typed/{line}_seed0_{number}.npy\n"
        assert "line 2: The text has 600 characters" in typed.communicate()[1]
    (tmp_path / "many.txt").write_text("walks\nruns\n")
    done = surefoot(
        *command[2:], "--prompts=many.txt", "--out=many", cwd=tmp_path, OMP_NUM_THREADS="2"
    )
    assert (typed.returncode, done.returncode) == (1, 0), done.stderr
    assert contents(tmp_path / "many") == contents(tmp_path / "typed")


def test_a_folder_is_captioned_into_a_table_and_a_bad_file_loses_no_other(model, takes, tmp_path):
    (folder := tmp_path / "takes").mkdir()
    shutil.copy(takes / "take001.bvh", folder)
    (folder / "cut.bvh").write_text("HIERARCHY")
    done = surefoot("caption", model, "takes", "--out=captions.tsv", cwd=tmp_path)
    assert (done.returncode, "takes/cut.bvh cannot be used" in done.stderr) == (1, True), (
        done.stderr
    )
    header, row = (tmp_path / "captions.tsv").read_text("utf-8-sig").splitlines()
    assert (header, row.split("\t")[::2]) == ("id\tcaption\tfile", ["take001", "takes/take001.bvh"])


def without_mesh(document, nodes):
    del document.json["skins"], document.json["meshes"]
    nodes["figure"].clear()


def with_ik_feet(document, nodes):
    """Hangs both feet beside the hips, where they were."""
    scene = Scene(document)
    world = dict(scene.in_world(scene.default_pose))
    feet = [n for n, node in enumerate(scene.nodes) if "Foot" in node["name"]]
    for foot in feet:
        del scene.nodes[scene.parents[foot]]["children"]
        scene.nodes[foot]["translation"] = world[foot][0, :3, 3].tolist()
    without_mesh(document, nodes)
    document.all("scenes")[0]["nodes"] = [document.add("nodes", name="Root", children=[0, *feet])]


def test_feet_that_are_ik_bones_stay_at_the_ends_of_the_shins(model, takes, tmp_path):
    text, joints = (takes / "take001.bvh").read_text(), {}
    (tmp_path / "path.csv").write_text("x,z\n0,0\n2,2\n")
    for name, change in (("plain", without_mesh), ("ik", with_ik_feet)):
        (rig := tmp_path / f"{name}.glb").write_bytes(changed_glb(text, change))
        options = f"--rig={rig}", f"--path={tmp_path}/path.csv", f"--out={tmp_path / name}"
        done = surefoot(
            "generate", model, "--text=walks", "--frames=60", "--format=glb,bvh", *options
        )
        assert done.returncode == 0, done.stderr
        glb, written = map(Path, done.stdout.split())
        joints[name] = read_recording(glb, CaptureSettings()).joints
        assert humanml3d_joints(bvh.read(written)) == pytest.approx(joints[name], abs=1e-3)
    assert joints["ik"] == pytest.approx(joints["plain"], abs=1e-3)


def test_a_rig_of_no_size_and_a_path_on_a_map_are_refused_with_the_cause(model, takes, tmp_path):
    def shrink(document, _):
        document.all("nodes")[0]["scale"] = [0, 0, 0]

    (tmp_path / "rig.glb").write_bytes(changed_glb((takes / "take001.bvh").read_text(), shrink))
    (tmp_path / "map.csv").write_text("x,z\n500000,5400000\n500002,5400001\n")
    for option, words in (
        ("--rig=rig.glb", "scale of 0"),
        ("--path=map.csv", "Subtract the first"),
    ):
        done = surefoot("generate", model, "--text=walks", option, "--out=out", cwd=tmp_path)
        assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert not contents(tmp_path / "out")


def test_any_name_of_a_file_or_a_folder_is_read_and_a_text_must_be_utf8(model, takes, tmp_path):
    (folder := tmp_path / "a, b").mkdir()
    shutil.copy(takes / "take001.bvh", clip := folder / os.fsdecode(b"caf\xe9.bvh"))
    done = surefoot("caption", model, clip)
    assert (done.returncode, done.stdout.count("\n")) == (0, 1), done.stderr
    done = surefoot("generate", model, "--text", clip.stem, f"--out={tmp_path}")
    assert (done.returncode, r"not UTF-8: caf\xe9" in done.stderr) == (1, True), done.stderr
