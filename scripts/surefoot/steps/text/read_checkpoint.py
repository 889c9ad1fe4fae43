"""Turns a TensorFlow checkpoint of the original into safetensors."""

import shutil

from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import FINGERPRINTS
from surefoot.config.inputs.checkpoints import TORCH_WEIGHTS, XlnetFiles
from surefoot.errors import UserError
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Input, Node
from surefoot.steps import download


@once
def node(given: Context) -> Node | None:
    files = given.files("xlnet.model.path")
    if not (files and files.path.suffix == ".index"):
        return None
    return Node(
        run,
        version=1,
        settings={"path": given.setting("xlnet.model.path")},
        files=[files],
        gb=2 + 3 * files.megabytes / 1000,
    )


def has_fingerprints(given: Context) -> bool:
    """Returns whether the study starts from a model that tells what it was trained on."""
    if files := given.files("xlnet.model.path"):
        return files.paths[-1].name == FINGERPRINTS
    return bool((described := given.hub_models(given.study)) and described.has_fingerprints)


@once
def starting_weights(given: Context) -> Input | None:
    """Returns the weights that XLNet starts from, if the study brings any."""
    more = [] if given.xlnet.tokenizer.path else [["spiece.model"]]
    more += [[FINGERPRINTS]] * has_fingerprints(given)
    return (
        node(given)
        or given.files("xlnet.model.path")
        or download.node(given, "xlnet", "xlnet.model", [["config.json"], TORCH_WEIGHTS, *more])
    )


def run(job: Job) -> None:
    import safetensors.numpy
    import tensorflow as tf

    from surefoot.xlnet.tensorflow_names import OPTIMISER_STATE, under_public_names

    files = XlnetFiles.under(job.setting("path", str))
    try:
        reader = tf.train.load_checkpoint(str(files.weights.with_suffix("")))
        names = [n for n in reader.get_variable_to_shape_map() if not OPTIMISER_STATE.search(n)]
        variables = {name: reader.get_tensor(name) for name in sorted(names)}
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise UserError(
            f"{files.weights} is damaged or cut short ({error!s:.200}). Copy it again."
        ) from error
    weights = under_public_names(variables, files.stated()[0]["n_layer"])
    with job.publish("converted") as draft:
        shutil.copyfile(files.config, draft.folder / "config.json")
        (draft.folder / TORCH_WEIGHTS[0]).write_bytes(safetensors.numpy.save(weights))
