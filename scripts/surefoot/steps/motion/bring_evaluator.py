"""Checks an evaluator of ours, or one in the official layout, and adopts it."""

import shutil
from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import EvaluatorFacts
from surefoot.config.inputs.artifacts import EvaluatorFiles, evaluator_architecture, evaluator_files
from surefoot.disk import checksum
from surefoot.graph import Context, Node, cached
from surefoot.graph.users_files import EVALUATOR


@cached
def node(context: Context) -> Node:
    glove = "motion.evaluator.word_vectors.path"
    return Node(
        run,
        version=2,
        name="evaluator",
        rule="bring_evaluator",
        settings={"path": context.setting(EVALUATOR), "word_vectors": context.setting(glove)},
        files=[context.files(EVALUATOR), context.files(glove)],
        public={"motion/evaluator": ""},
        runtime="motion",
    )


def run(job: Job) -> None:
    from surefoot.evaluator.embedding import Evaluator

    path = job.setting("path", str)
    folder = evaluator_files(path)[0].parent
    with job.publish("evaluator") as draft:
        draft.architecture = evaluator_architecture(folder)
        if Artifact.find(folder):
            # Taken over whole, it keeps its digest, and so its scores stay comparable.
            ours = job.read(folder, "evaluator")
            for name in ours.manifest.checksums:
                (draft.folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(ours.file(name), draft.folder / name)
            draft.facts = ours.facts
        else:
            job.notice("The evaluator has no manifest, so it was checked by its shapes alone.")
            files = EvaluatorFiles.under(path)
            job.inputs["finest.tar"] = checksum(files.weights)
            evaluator = Evaluator.read(files, Path(job.config.settings["word_vectors"] or folder))
            evaluator.save(draft.folder)
            draft.facts = EvaluatorFacts(
                widths=evaluator.encoders.widths._asdict(),
                reads_tags=True,
                brought_official=True,
            )
