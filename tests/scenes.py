"""GLB files for the tests, and two programs that read them independently of us."""

import json
import subprocess
import textwrap
from pathlib import Path

from harness import PATIENCE
from surefoot.animation.character import Character
from surefoot.animation.rig import Rig
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.images.environments import cache, only_builder_of
from surefoot.mocap.formats.bvh import parser as bvh
from surefoot.mocap.formats.gltf.document import Gltf

VALIDATOR = "gltf-validator@2.0.0-dev.3.10"
VALIDATING = """
const content = new Uint8Array(require("fs").readFileSync(0));
require("gltf-validator").validateBytes(content).then(report => console.log(JSON.stringify(report)))
"""
IN_BLENDER = """
import bpy, json, math, numpy, sys
numpy.bool = bool  # Debian's importer uses a name that Debian's NumPy lacks.

def load(path):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.render.fps = 30
    (bpy.ops.import_scene.fbx if path.endswith("fbx") else bpy.ops.import_scene.gltf)(filepath=path)
    return next(each for each in bpy.context.scene.objects if each.type == "ARMATURE")

def y_up(place):
    return [place.x, place.z, -place.y]

def heads(rig, frame):
    bpy.context.scene.frame_set(frame)
    return {bone.name: y_up(rig.matrix_world @ bone.head) for bone in rig.pose.bones}
"""


def as_glb(text, name="take"):
    """A BVH file's own motion."""
    character = Character.of_rig(Rig.of(text.encode(), CaptureSettings()))
    return character.as_glb({name: bvh.parse(text)})


def changed_glb(text, change):
    """That motion as GLB, after `change(document, nodes by name)`."""
    document = Gltf.parse(as_glb(text), Path())
    change(document, {node.get("name"): node for node in document.all("nodes")})
    return document.as_glb()


def validator_faults(content):
    """The codes of Khronos's errors and warnings."""
    with only_builder_of(folder := cache() / "tests" / VALIDATOR):
        if not (folder / "node_modules/gltf-validator").exists():
            subprocess.run(["npm", "install", "--prefix", folder, VALIDATOR], check=True)
    report = subprocess.check_output(["node", "-e", VALIDATING], input=content, cwd=folder)
    return {
        each["code"] for each in json.loads(report)["issues"]["messages"] if each["severity"] < 2
    }


def in_blender(program, folder):
    """Runs the program in the folder, and returns what it leaves in `seen`."""
    program = f"{IN_BLENDER}\nseen = None\n{textwrap.dedent(program)}\n"
    program += "json.dump(seen, open('seen.json', 'w'))"
    options = "--background", "--factory-startup", "--threads", "1", "--python-exit-code", "1"
    subprocess.run(
        ["blender", *options, "--python-expr", program],
        check=True,
        timeout=PATIENCE,
        cwd=folder,
        env={"PATH": "/usr/bin", "HOME": str(folder)},
    )
    return json.loads((folder / "seen.json").read_text())
