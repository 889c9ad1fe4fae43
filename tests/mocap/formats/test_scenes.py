"""GLB, glTF and FBX files as captures."""

import base64
import copy
import json
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from harness import Steps, build_dataset, verify_dataset
from scenes import as_glb, in_blender
from surefoot.artifacts import Artifact
from surefoot.config.resolve import resolve
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.demo.mocap import take
from surefoot.errors import UserError
from surefoot.mocap.body import orientation
from surefoot.mocap.formats.gltf.document import Gltf
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.formats.gltf.transforms import Transform, sampled
from surefoot.mocap.importing.capture import features_of, read_capture
from surefoot.mocap.samples import MotionData

WAVE = take("waves the left hand", "slowly", np.random.default_rng(0))
SAMPLES = (
    "cmu_85_04_binary.fbx", "kenney_character.fbx", "mesh2motion_human.glb",
    "kaykit_mage.glb/Walking_A",
)  # fmt: skip


@pytest.fixture
def document(tmp_path):
    return Gltf.parse(as_glb(WAVE), tmp_path)


def features(path):
    return features_of(read_capture(path, CaptureSettings()).joints)


def write_gltf(path, document, uri):
    buffers = [{"uri": uri, "byteLength": len(document.buffer)}]
    path.write_text(json.dumps(document.json | {"buffers": buffers}))
    return path


def put_under(document, **transform):
    document.all("scenes")[0]["nodes"][0] = document.add("nodes", children=[0], **transform)


@pytest.mark.parametrize("layout", ["glb", "linked", "inline", "centimetres", "z up", "matrices"])
def test_a_take_gives_the_features_of_its_bvh_in_any_layout(document, tmp_path, layout):
    (tmp_path / "take.bvh").write_text(WAVE)
    if layout == "centimetres":
        put_under(document, scale=[100] * 3)
    if layout == "z up":
        put_under(document, rotation=Rotation.from_euler("x", 90, degrees=True).as_quat().tolist())
    if layout == "matrices":
        for node in document.all("nodes"):
            node["matrix"] = Transform.of_node(node).as_matrices()[0].T.ravel().tolist()
            node.pop("translation", None)
    (path := tmp_path / "take.GLB").write_bytes(document.as_glb())
    if layout == "linked":
        (tmp_path / "my keys.bin").write_bytes(document.buffer)
        path = write_gltf(tmp_path / "take.gltf", document, "my%20keys.bin")
    if layout == "inline":
        uri = f"data:application/gltf-buffer;base64,{base64.b64encode(document.buffer).decode()}"
        path = write_gltf(tmp_path / "take.gltf", document, uri)
    assert features(path) == pytest.approx(features(tmp_path / "take.bvh"), abs=1e-3)


def test_keys_are_interpolated_as_the_specification_says():
    keys, times = np.array([1.0, 3]), np.array([0, 1.5, 3, 4])
    line = np.array([[0.0] * 3, [8] * 3])
    assert sampled(keys, line, "STEP", times)[:, 0].tolist() == [0, 0, 8, 8]
    assert sampled(keys, line, "LINEAR", times)[:, 0].tolist() == [0, 2, 8, 8]
    # The cube of the time since the first key: each key has a slope, a value and a slope.
    cube = np.repeat([[9.0], [0], [0], [12], [8], [9]], 3, 1)
    assert sampled(keys, cube, "CUBICSPLINE", times)[:, 0] == pytest.approx([0, 0.125, 8, 8])
    turns = Rotation.from_euler("y", [[0], [120]], degrees=True).as_quat() * [[1], [-1]]
    between = Rotation.from_quat(sampled(keys, turns, "LINEAR", times))
    assert np.degrees(between.magnitude()) == pytest.approx([0, 30, 120, 120])


def test_strided_normalised_and_sparse_accessors_are_read():
    document = Gltf()
    view = document.add_view(np.int16([32767, 9, -32768, 9, 0, 9]).tobytes(), byteStride=4)
    places = {"bufferView": document.add_view(b"\2"), "componentType": 5121}
    sparse = {"count": 1, "indices": places, "values": {"bufferView": view}}
    layout = {"componentType": 5122, "type": "SCALAR", "count": 3, "normalized": True}
    document.add("accessors", bufferView=view, sparse=sparse, **layout)
    assert document.array(0).ravel().tolist() == [1, -1, 1]


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_rig_imports_upright(shared, name):
    capture = read_capture(shared / "data/rigs" / name, CaptureSettings())
    assert capture.up == "y"
    assert orientation.is_upright(capture.joints).mean() > 0.6
    assert np.isfinite(features_of(capture.joints)).all()


def test_a_character_that_lies_down_stays_on_the_floor(shared):
    capture = read_capture(shared / "data/rigs/kaykit_mage.glb/lie_idle", CaptureSettings())
    assert (capture.up, orientation.is_upright(capture.joints).any()) == ("y", False)


@pytest.mark.lengthy
def test_blender_reads_the_same_joints_from_glb_and_fbx(shared, need, tmp_path):
    need("blender", "blender")
    # Blender's FBX importer starts at frame 1.
    wanted = {
        str(shared / "data/rigs" / SAMPLES[1]): 13,
        str(shared / "data/rigs" / SAMPLES[2]): 12,
    }
    seen = in_blender(f"seen = [heads(load(p), frame) for p, frame in {wanted}.items()]", tmp_path)
    for name, theirs in zip(SAMPLES[1:], seen, strict=False):
        scene = Scene.read(shared / "data/rigs" / name)
        (animation,) = scene.animations.values()
        start = min(scene.document.array(s["input"])[0, 0] for s in animation["samplers"])
        world = dict(scene.in_world(scene.played(animation)))
        frame = 12 - round(30 * start)
        assert len(scene.skinned) > 40
        for node in scene.skinned:
            ours = world[node][min(frame, len(world[node]) - 1), :3, 3]
            assert ours == pytest.approx(theirs[scene.name_of(node)], abs=0.01), scene.name_of(node)


def test_each_named_animation_is_a_clip_and_a_second_export_is_not(takes, tmp_path):
    source = shutil.copytree(takes, tmp_path / "source")
    document = Gltf.parse(as_glb(WAVE, "Wave"), source)
    for name in ("../Again", "Unused"):
        document.add("animations", **document.all("animations")[0] | {"name": name})
    for name in ("hero", "both"):
        (source / f"{name}.glb").write_bytes(document.as_glb())
    (source / "single.glb").write_bytes(as_glb(WAVE))
    (source / "take001.fbx").write_text("never read")
    (source / "damaged.glb").write_bytes(as_glb(WAVE)[:500])
    with (source / "captions.tsv").open("a") as table:
        for name in ("Hero.glb/wave", "hero/_._Again", "hero/Wav", "both", "single", "damaged/Run"):
            print(name, "waves", sep="\t", file=table)
    made = build_dataset(tmp_path, [source])
    samples = MotionData(Artifact.open(verify_dataset(tmp_path / "samples", made)))
    ids = {sample.id for split in samples.splits.values() for sample in split}
    assert {"hero/Wave", "Mhero/Wave", "hero/_._Again", "single", "take001"} <= ids
    reasons = dict(line.split("\t") for line in (made / "rejected.tsv").read_text().splitlines())
    assert reasons["hero/Unused"] == "it has no caption"
    assert "They are Wave, _._Again, Unused" in reasons["hero/Wav"]
    assert "Name one as both.glb/Wave" in reasons["both"]
    assert "damaged.glb cannot be read: it is cut short" in reasons["damaged/Run"]


def test_a_change_to_a_linked_buffer_is_a_new_dataset(document, tmp_path):
    write_gltf(tmp_path / "take.gltf", document, "take.bin")
    (tmp_path / "captions.csv").write_text("id,caption\ntake,waves\n")
    sources, keys = [{"path": str(tmp_path), "captions": str(tmp_path / "captions.csv")}], set()
    for content in (document.buffer, document.buffer[::-1]):
        (tmp_path / "take.bin").write_bytes(content)
        steps = Steps(tmp_path / "results", {"motion": {"dataset": {"sources": sources}}}).steps
        keys.add(steps["dataset"].key)
    assert len(keys) == 2


def test_a_second_figure_is_not_passed_over(document, tmp_path):
    nodes = document.all("nodes")
    for node in copy.deepcopy(nodes[: (count := len(nodes))]):
        nodes.append(node | {"children": [count + child for child in node.get("children", [])]})
    (tmp_path / "pair.glb").write_bytes(document.as_glb())
    with pytest.raises(UserError, match="it holds 2 figures"):
        features(tmp_path / "pair.glb")


@pytest.mark.parametrize(
    ("uri", "words"), [("gone.bin", "which is missing"), ("file:keys.bin", "only relative paths")]
)
def test_a_link_that_cannot_be_followed_is_named(document, tmp_path, uri, words):
    with pytest.raises(UserError, match=words):
        features(write_gltf(tmp_path / "take.gltf", document, uri))


@pytest.mark.parametrize(
    ("suffix", "words"),
    [
        ("fbx", "no FBX file that can be read"),
        ("glb", "not glTF 2.0"),
        ("c3d", "export BVH or FBX"),
    ],
)
def test_a_file_that_cannot_be_read_gets_a_way_out(tmp_path, suffix, words):
    (path := tmp_path / f"take.{suffix}").write_bytes(b"\2P" + bytes(510))
    with pytest.raises(UserError, match=words):
        features(path)


def test_the_plan_says_how_to_convert_c3d(takes, tmp_path):
    (tmp_path / "take.C3D").touch()
    source = {"path": str(tmp_path), "captions": str(takes / "captions.tsv")}
    with pytest.raises(UserError, match="export BVH or FBX"):
        resolve({"motion": {"dataset": {"sources": [source]}}})
