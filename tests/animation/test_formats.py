"""GLB and SMPL files, as other programs read them."""

import io
import json
import shlex

import numpy as np
import pytest

import made_up_amass
from scenes import in_blender, validator_faults
from surefoot import ROOT
from surefoot.animation.geometry import length, unit
from surefoot.animation.own_rig import steadied
from surefoot.animation.retargeting import resampled
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.errors import UserError
from surefoot.mocap import features
from surefoot.mocap.body.hierarchy import Hierarchy
from surefoot.mocap.body.landmarks import NUMBERS
from surefoot.mocap.formats.fbx.meshes import _triangles
from surefoot.mocap.formats.gltf.document import Gltf
from surefoot.mocap.formats.gltf.scene import Scene
from surefoot.mocap.formats.recording import read_recording
from surefoot.mocap.importing.capture import read_capture
from surefoot.mocap.skeleton import BONE_METRES, HUMANML3D, KIT_ML
from surefoot.use.formats import Formats, Take
from surefoot.use.requests import FBX_ADVICE

SKINNED = "rigs/mesh2motion_human.glb", "rigs/kaykit_mage.glb", "rigs/kenney_character.fbx"
RIGS = (*SKINNED, "rigs/cmu_85_04_binary.fbx", "bvh-in-the-wild/fair_zup_wave_hello.bvh", None)
LIMBS = [
    (f"{side}_{start}", f"{side}_{end}")
    for side in ("left", "right")
    for start, end in (
        ("hip", "knee"),
        ("knee", "ankle"),
        ("shoulder", "elbow"),
        ("elbow", "wrist"),
    )
]
WATCHING = """
seen = []
for number in range({count}):
    rig, frames = load(f"{{number}}.glb"), []
    for frame in range(0, 60, 6):
        places, posed = heads(rig, frame), bpy.context.evaluated_depsgraph_get()
        skins = [s.evaluated_get(posed) for s in bpy.context.scene.objects if s.find_armature()]
        skin = [y_up(s.matrix_world @ v.co) for s in skins for v in s.data.vertices]
        turns = {{b.name: b.matrix_basis.to_quaternion() for b in rig.pose.bones}}
        twists = {{n: 2 * math.degrees(math.atan2(abs(q.y), abs(q.w))) for n, q in turns.items()}}
        frames.append([places, twists, numpy.min(skin, 0).tolist(), numpy.max(skin, 0).tolist()])
    seen.append(frames)
"""


def captured(path):
    joints = features.retarget(read_capture(path, CaptureSettings()).joints, HUMANML3D, BONE_METRES)
    return features.canonical(joints, HUMANML3D)


@pytest.fixture(scope="module")
def walk(shared):
    return captured(shared / "data/bvh-in-the-wild/accad_female1_walk.bvh")[:60]


def written(joints, rig, *names, **settings):
    return Formats(names, HUMANML3D, rig, CaptureSettings(**settings)).files(
        Take(steadied(joints)), "walk"
    )


@pytest.fixture(scope="module")
def files(shared, walk):
    return {rig: written(walk, rig and shared / "data" / rig, "glb", "bvh") for rig in RIGS}


def degrees_off(places, wanted):
    """The most that any limb bone is off on average. Both are [T, 22, 3]."""
    starts, ends = ([NUMBERS[name] for name in names] for names in zip(*LIMBS, strict=True))
    directions = (unit(each[:, ends] - each[:, starts]) for each in (places, wanted[: len(places)]))
    return np.degrees(np.arccos(np.vecdot(*directions).clip(-1, 1))).mean(0).max()


@pytest.mark.parametrize("rig", RIGS)
def test_a_rigs_glb_and_bvh_hold_the_motion(files, walk, tmp_path, rig):
    for suffix, content in files[rig].items():
        (tmp_path / f"walk.{suffix}").write_bytes(content)
    again = captured(tmp_path / "walk.glb")
    end = walk[len(again) - 1, 0, ::2]
    assert degrees_off(again, walk) < 12
    assert length(again[-1, 0, ::2] - end) < 0.15 * length(end)
    if str(rig).endswith(".bvh"):  # Its BVH keeps its own units and axes.
        assert captured(tmp_path / "walk.bvh") == pytest.approx(again, abs=0.005)
    else:
        glb, bvh = (
            read_recording(tmp_path / f"walk.{s}", CaptureSettings()) for s in ("glb", "bvh")
        )
        assert bvh.joints == pytest.approx(glb.joints, abs=0.001)


@pytest.mark.parametrize("rig", SKINNED)
def test_a_character_travels_by_its_stated_stride(shared, files, walk, tmp_path, rig):
    (tmp_path / "walk.glb").write_bytes(files[rig]["glb"])
    theirs = read_capture(tmp_path / "walk.glb", CaptureSettings()).joints
    ours = steadied(walk)[: len(theirs)]
    stride = Formats([], HUMANML3D, shared / "data" / rig, CaptureSettings()).stride
    assert length((theirs / stride - ours)[:, 1:3, ::2].mean(1)).max() < 0.05


@pytest.mark.parametrize("rig", RIGS)
def test_khronos_finds_no_fault_that_the_rig_did_not_have(shared, need, files, rig):
    need("npm", "npm")
    is_glb = str(rig).endswith(".glb")
    before = validator_faults((shared / "data" / rig).read_bytes()) if is_glb else set()
    assert validator_faults(files[rig]["glb"]) == before <= {"NODE_SKINNED_MESH_NON_ROOT"}


@pytest.mark.parametrize("rig", SKINNED[:2])
def test_a_characters_meshes_and_materials_are_untouched(shared, files, rig):
    path = shared / "data" / rig
    before, after = (Gltf.parse(each, path) for each in (path.read_bytes(), files[rig]["glb"]))
    for kind in ("nodes", "meshes", "skins", "materials", "textures", "images"):
        assert after.json[kind] == before.json[kind]
    parts = [part for mesh in before.all("meshes") for part in mesh["primitives"]]
    for number in (n for part in parts for n in (part["indices"], *part["attributes"].values())):
        assert np.array_equal(after.array(number), before.array(number))
    image = before.all("bufferViews")[before.all("images")[0]["bufferView"]]
    end = image["byteOffset"] + image["byteLength"]
    assert after.buffer[:end] == before.buffer[:end]
    assert [animation["name"] for animation in after.all("animations")] == ["walk"]


def test_a_gltf_rig_gives_one_file_with_its_image_inside(shared, walk, tmp_path):
    document = Gltf.parse((shared / "data" / SKINNED[0]).read_bytes(), tmp_path)
    view = document.all("bufferViews")[document.all("images")[0]["bufferView"]]
    image = document.buffer[view["byteOffset"] :][: view["byteLength"]]
    (tmp_path / "skin.png").write_bytes(image)
    (tmp_path / "hero.bin").write_bytes(document.buffer)
    buffers = [{"uri": "hero.bin", "byteLength": len(document.buffer)}]
    linking = document.json | {"images": [{"uri": "skin.png"}], "buffers": buffers}
    del linking["animations"]
    (tmp_path / "hero.gltf").write_text(json.dumps(linking))
    made = Gltf.parse(written(walk, tmp_path / "hero.gltf", "glb")["glb"], tmp_path)
    view = made.all("bufferViews")[made.all("images")[0]["bufferView"]]
    assert made.buffer[view["byteOffset"] :][: view["byteLength"]] == image


@pytest.mark.lengthy
def test_blender_shows_each_character_walking_on_the_floor_untwisted(need, files, walk, tmp_path):
    need("blender", "blender")
    rigs = (*SKINNED, None)
    for number, rig in enumerate(rigs):
        (tmp_path / f"{number}.glb").write_bytes(files[rig]["glb"])
    for number, frames in enumerate(in_blender(WATCHING.format(count=len(rigs)), tmp_path)):
        scene = Scene.read(tmp_path / f"{number}.glb")
        tree = Hierarchy(scene.hierarchy(scene.rest_pose), {})
        names = {part: tree.joints[joint].name for part, joint in tree.found.items()}
        places, twists, lowest, highest = zip(*frames, strict=True)
        joints = np.zeros((len(frames), 22, 3))
        for part, name in names.items():
            joints[:, NUMBERS[part]] = [each[name] for each in places]
        assert degrees_off(joints, walk[::4]) < 12
        assert max(each[names[start]] for each in twists for start, _ in LIMBS) < 60
        # The skin goes where the bones go, and its soles are at the floor.
        assert ((lowest <= joints[:, 15]) & (joints[:, 15] <= highest)).all()
        assert np.abs(np.array(lowest)[:, 1]).max() < 0.05 * np.array(highest)[:, 1].max()


@pytest.mark.lengthy
def test_the_advice_gives_an_fbx_file_and_a_textured_one_is_a_rig(need, files, walk, tmp_path):
    need("blender", "blender")
    need("npm", "npm")
    (tmp_path / "motion.glb").write_bytes(files[SKINNED[1]]["glb"])
    command = FBX_ADVICE.partition("Blender: ")[2]
    assert command in (ROOT / "docs/generating.md").read_text()
    textured = """
bpy.ops.file.unpack_all(method="WRITE_LOCAL")
bpy.ops.export_scene.fbx(filepath="textured.fbx", path_mode="COPY", embed_textures=True)
"""
    in_blender(shlex.split(command)[-1] + textured, tmp_path)
    assert degrees_off(captured(tmp_path / "motion.fbx")[:50], walk) < 12
    content = written(walk, tmp_path / "textured.fbx", "glb")["glb"]
    again = Gltf.parse(content, tmp_path)
    assert validator_faults(content) == set()
    assert (len(again.all("meshes")), again.all("images")[0]["mimeType"]) == (12, "image/png")


def test_a_concave_face_is_covered_exactly():
    arrow = np.array([[0, 0, 0], [2, 1, 0], [4, 0, 0], [2, 4, 0]], float)
    for shift in range(4):
        triangles = arrow[list(_triangles(np.roll(range(4), shift).tolist(), arrow))]
        areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        assert (areas[:, 2] / 2).tolist() == [3, 3]


@pytest.mark.parametrize("name", ["accad_female1_walk", "rokoko_dance"])
def test_smpl_parameters_posed_again_give_the_joints(shared, tmp_path, name):
    model = made_up_amass.body_model(0, joints=55)
    path = made_up_amass.save(tmp_path / "SMPLX_FEMALE.npz", model)
    motion = captured(shared / f"data/bvh-in-the-wild/{name}.bvh")[:100]
    made = written(motion, None, "smpl", "npy", body_models=str(path))
    take, joints = (np.load(io.BytesIO(made[suffix])) for suffix in ("npz", "npy"))
    with_y_up = made_up_amass.joints_of(take, model)[..., [0, 2, 1]] * (1, 1, -1)
    errors = length(with_y_up - resampled(joints, 30))
    assert errors.mean() < 0.03
    assert errors.max() < 0.05
    assert (take["poses"].shape[1], take["mocap_frame_rate"], take["gender"]) == (165, 30, "female")
    assert np.array_equal(
        np.hstack([take["root_orient"], take["pose_body"]]), take["poses"][:, :66]
    )


@pytest.mark.parametrize(
    ("names", "skeleton", "rig", "words"),
    [
        (["smpl"], HUMANML3D, None, "--body-model"),
        (["gif"], HUMANML3D, ROOT / "hero.glb", "Only bvh and glb take a rig"),
        (["glb"], KIT_ML, None, "--format glb needs HumanML3D's 22 joints"),
        ([], HUMANML3D, ROOT / "take.c3d", "export BVH or FBX"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused_at_once(names, skeleton, rig, words):
    with pytest.raises(UserError, match=words):
        Formats(names, skeleton, rig, CaptureSettings())
