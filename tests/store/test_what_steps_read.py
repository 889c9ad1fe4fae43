"""Each step is run and watched: its key covers all that it reads, and nothing else."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import tracing
from harness import NEED_TENSORFLOW, TINY_MOTION, TINY_XLNET
from made_up_checkpoints import write_checkpoint, write_gpt2
from made_up_tasks import classes, write_rows
from mocap.humanml3d.test_humanml3d import config_of, downloads, wanted  # noqa: F401
from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.outline import OUTLINE
from surefoot.config.dotted import location_settings, merged
from surefoot.config.resolve import resolve
from surefoot.graph.context import Context
from surefoot.graph.node import with_ancestors
from surefoot.graph.settings import Setting
from surefoot.graph.users_files import Files
from surefoot.images.environments import Environment
from surefoot.selftest.text_encoder import write_text_encoder
from surefoot.store.outlines import outline_of
from surefoot.store.store import Store
from surefoot.workflow.graph import graph_of, step_modules
from surefoot.workflow.runtime import step_variables

pytestmark = pytest.mark.lengthy
FINETUNE = {"steps": 2, "max_len": 16, "repeats": 2, "rate_factors": [[1, 1], [1, 10]]}
LANGUAGE = {name: TINY_MOTION[name] for name in ("vae", "text_model", "stages")} | {
    "evaluator": {"contrastive": {"steps": 3, "width": 32}},
    "model": {"head_width": 32, "head_blocks": 1},
    "scoring": {"replications": 2, "multimodality": "none"},
}
NOT_WATCHED = {
    "download": "reads the hub, at the commit in its key",
    "rehearse": "runs the other steps, under their keys",
    "compare": "reads what the reports read",
    "verify": "stores nothing",
}
READ_WITHOUT_EFFECT = {
    # The manifest beside a brought tokenizer only confirms its checksum.
    "make_tokenizer": ["tokenizer/manifest.json"],
    # Their headers show that they are no body models.
    "import_amass": ["female/model.npz", "male/model.npz", "neutral/model.npz"],
    # These are constants of the step, which no config can set.
    "caption_tokenizer": [f"motion.text_model.{n}" for n in ("sample_mb", "seed", "strip_marks")],
}
READ_OTHERWISE = {
    "judge": ["xlnet.finetune.repeats"],  # as the number of its inputs
    "read_labels": [f"{name}.finetune.tag_names" for name in ("encoder", "xlnet")],  # for tagging
    "choose_rates_encoder": ["arm"],  # by the verdict, from the manifest
    "corpus": ["encoder.corpus.sheet", "named_sets"],  # for a workbook, and by the next step
    "train_evaluator": ["motion.evaluator.seed"],  # as the job's seed
    "evaluate": ["motion.scoring.bertscore.layer"],  # only with a model from the hub
    # A brought GPT-2 settles these, and the config then refuses them.
    "train_text_model": ["motion.text_model.sample_mb", "motion.text_model.vocab_size"],
}


@dataclass
class Watch:
    """What the steps of several studies have read, beside what their keys cover."""

    folder: Path
    roots: list[Path]
    modules: set = field(default_factory=set)
    uncovered: dict = field(default_factory=lambda: defaultdict(set))
    keyed: dict = field(default_factory=lambda: defaultdict(set))
    read: dict = field(default_factory=lambda: defaultdict(set))

    def study(self, name, config, *last):
        """Runs those steps and all that they read, or else the whole study."""
        store = Store(self.folder / name)
        graph = graph_of(Context(resolve(config), self.folder / "checksums"))
        store.results.mkdir()
        (store.results / OUTLINE).write_text(outline_of(graph, store).model_dump_json())
        for node in with_ancestors([graph.steps[each] for each in last] or [graph.report]):
            self._step(store, node)
        return {name: store.folders(node)[0] for name, node in graph.steps.items()}

    def _step(self, store, node):
        (out,), arguments = store.folders(node), store.arguments(node)
        request = [node.module, node.config.model_dump(), node.provenance.model_dump(), out]
        request = json.dumps([*request, arguments], default=str)
        counted = _counted_files(node)
        with tracing.files_opened(*self.roots) as opened:
            read = _run(node, request)
        self.modules.add(node.module)

        inputs = {
            role.partition(".")[0]: set(_counted(given))
            if isinstance(given, Files)
            else set(store.folders(given)[0].rglob("*"))
            for role, given in node.edges()
        } | {files.setting: set(_counted(files)) for files in filter(None, node.files)}
        allowed = counted.union(*(store.folders(each)[0].rglob("*") for each in node.reads))
        if node.rule == "write_report":  # It also looks for the times and the memory of the jobs.
            allowed |= {*store.root.rglob(MANIFEST), store.results / OUTLINE}
        self.uncovered[node.rule] |= {
            "/".join(path.parts[-2:])
            for path in opened - allowed
            if path.exists() and not path.is_relative_to(out)
        }
        keys = {_config_key(node, place) for place in read}
        self.uncovered[node.rule] |= {
            key
            for key in keys - node.flat_settings.keys()
            if _schema_key(key) not in location_settings() and not _is_section(node, key)
        }
        # A setting costs nothing in a key if an input's key has it already.
        inherited = {key for each in with_ancestors(node.reads) for key in each.flat_settings}
        own = node.flat_settings.keys() - inherited - {"seed"}
        self.keyed[node.rule] |= {*map(_schema_key, own), *inputs}
        self.read[node.rule] |= {
            *(_schema_key(key) for key in own if any(_is_within(key, each) for each in keys)),
            *(role for role, paths in inputs.items() if paths & opened),
        }


def _run(node, request):
    if node.module not in NEED_TENSORFLOW and node.runtime != "tagger":
        return tracing.run(*json.loads(request))
    (environment := Environment(node.runtime)).install()
    command = [environment.python, tracing.__file__, request]
    return json.loads(subprocess.check_output(command, env=os.environ | step_variables()))


def _counted(files):
    """Yields the files whose content counts, also through a manifest that counts."""
    for path in files.checksums:
        yield path.resolve()
        if path.name == MANIFEST:
            yield from (path.parent / name for name in Artifact.open(path).manifest.checksums)


def _counted_files(node):
    readers = [node, *(each for each in node.reads if each.shards)]
    return {path for each in readers for files in each.users_files for path in _counted(files)}


def _config_key(node, place):
    name, dot, rest = place.partition(".")
    given = node.settings[name]
    return given.name + dot + rest if isinstance(given, Setting) else name


def _schema_key(key):
    return re.sub(r"\.\d+\b", "", key)


def _is_section(node, key):
    """Returns whether the step's config has something at this key that is not a plain value."""
    for given in node.settings.values():
        if isinstance(given, Setting) and f"{key}.".startswith(f"{given.name}."):
            value = given.value
            for part in filter(None, key.removeprefix(given.name).split(".")):
                if value == []:  # The demo makes up its own source.
                    return True
                value = value[int(part)] if isinstance(value, list) else value.get(part)
            # The share of the decay is read under any schedule, and has an effect under `wsd`.
            return isinstance(value, dict | list) or key.endswith(".decay_share")
    return False


def _is_within(key, read):
    return key == read or (key.startswith(f"{read}.") and read.endswith(("columns", "joint_map")))


@pytest.fixture(scope="module")
def watch(tmp_path_factory, stories, takes, downloads, xlnet_reference, motion_reference):  # noqa: F811
    folder = tmp_path_factory.mktemp("watched")
    watch, data = Watch(folder, [folder, downloads]), folder / "data"
    shutil.copytree(takes, data / "mocap")
    for name in ("a.txt", "b.txt"):
        (data / name).write_text(stories.read_text()[:: 1 if name == "a.txt" else -1])
    write_rows(data / "table.csv", classes(60))
    captions = data / "mocap/captions.tsv"
    encoder = write_text_encoder(data / "encoder", captions.read_text().splitlines())
    sources = {"sources": [{"path": str(data / "mocap"), "captions": str(captions)}]}
    text = {"corpus": {"files": [str(data / "a.txt")]}}
    finetune = {"finetune": FINETUNE | {"table": str(data / "table.csv")}}

    chained = {"evaluator": {"word_vectors": {"source": "xlnet"}}}
    motion = merged(TINY_MOTION, {"dataset": sources} | chained)
    own = watch.study("own", {"xlnet": merged(TINY_XLNET, text | finetune), "motion": motion})
    demo = {"xlnet": TINY_XLNET, "motion": TINY_MOTION}
    watch.study("demo", demo, "corpus", "word_vectors")
    table = {"corpus": {"files": [str(data / "table.csv")]}}
    watch.study("table", {"xlnet": TINY_XLNET | table}, "corpus")

    def brought(name):
        return {"path": str(shutil.copytree(own[name], data / name, dirs_exist_ok=True))}

    # A brought dataset need have no manifest, and may list clips without captions.
    dataset = brought("dataset")
    (data / "dataset" / MANIFEST).unlink()
    first, *others = (data / "dataset/train.txt").read_text().splitlines(keepends=True)
    moved = [each for each in others if each.removeprefix("M") == first.removeprefix("M")]
    (data / "dataset/uncaptioned.txt").write_text("".join([first, *moved]))
    (data / "dataset/train.txt").write_text("".join(each for each in others if each not in moved))
    encoders = {
        "evaluator": {"text_encoder": {"path": str(encoder)}},
        "model": {"text_encoder": {"path": str(shutil.copytree(encoder, data / "other"))}},
    }
    xlnet = {
        "corpus": text["corpus"] | {"held_out_files": [str(data / "b.txt")]},
        "records": TINY_XLNET["records"],
        "tokenizer": brought("tokenizer"),
        "model": brought("pretrain"),
        "train": TINY_XLNET["train"],
    }
    language = merged(LANGUAGE, encoders) | {"dataset": dataset}
    listed = {"finetune": [finetune["finetune"] | {"name": "a"}]}
    watch.study("language", {"xlnet": xlnet | listed, "motion": language})

    xlnet = {"model": brought("pretrain"), "tokenizer": brought("tokenizer")}
    motion = {name: TINY_MOTION[name] for name in ("preset", "stages")} | {
        "dataset": sources | {"splits": str(own["dataset"] / "drawn_splits.json")},
        "evaluator": brought("evaluator"),
        "model": brought("stage3"),
    }
    config = {"xlnet": xlnet | {"records": brought("records"), "train": TINY_XLNET["train"]}}
    watch.study("brought", config | {"motion": motion}, "fill_in", "stage1")
    motion = TINY_MOTION | {"dataset": dataset, "text_model": brought("text_model")}
    glove = {"source": "glove", "path": str(own["word_vectors"])}
    motion |= {"vae": brought("vae"), "evaluator": {"word_vectors": glove}}
    watch.study("parts", {"motion": motion}, "latents", "text_model", "word_vectors")
    watch.study("tagged", {"motion": motion | {"dataset": sources}}, "verify_dataset")

    shutil.copytree(xlnet_reference / "model_bi", data / "original")
    shutil.copy(xlnet_reference / "spiece.model", data / "original")
    original = {"model": {"path": str(data / "original/model.ckpt")}, "train": {"steps": 0}}
    watch.study("converted", {"xlnet": original}, "pretrain")
    files = {"model": write_checkpoint(motion_reference, data), "text_model": write_gpt2(data)}
    theirs = {name: {"path": str(path)} for name, path in files.items()} | {"dataset": dataset}
    watch.study("theirs", {"motion": {"preset": "demo"} | theirs}, "bring_model")
    pairs = write_rows(data / "pairs.csv", [(t, t[::-1]) for t, _ in classes(4)], ("good", "bad"))
    scored = {"minimal_pairs": {"table": str(pairs)}}
    named = {"held_out_files": {"b": str(data / "b.txt")}}
    further = {"train": {"steps": 2, "seq_len": 16}, "corpus": text["corpus"] | named}
    released = {"model": {"path": str(encoder)}} | further | finetune | scored
    watch.study("released", {"xlnet": TINY_XLNET | text | scored, "encoder": released})
    watch.study("benchmark", config_of(downloads), "dataset")
    return watch


def test_every_step_is_watched(watch):
    modules = {
        m.__name__.removeprefix("surefoot.steps.") for m in step_modules() if "run" in vars(m)
    }
    assert modules - watch.modules == NOT_WATCHED.keys()


def test_no_step_reads_a_file_or_a_setting_that_its_key_does_not_cover(watch):
    assert {
        rule: sorted(each) for rule, each in watch.uncovered.items() if each
    } == READ_WITHOUT_EFFECT


def test_no_key_holds_a_setting_or_an_input_that_its_step_never_reads(watch):
    unread = {rule: sorted(keyed - watch.read[rule]) for rule, keyed in watch.keyed.items()}
    del unread["write_report"]  # It shows the whole config, which it finds in the outline.
    assert {rule: each for rule, each in unread.items() if each} == READ_OTHERWISE
