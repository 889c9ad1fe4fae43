"""Turns a TensorFlow checkpoint of the original into safetensors."""

import shutil

from surefoot.artifacts import Job
from surefoot.config.inputs.checkpoints import TORCH_WEIGHTS, XlnetFiles
from surefoot.disk import FINGERPRINTS
from surefoot.errors import UserError
from surefoot.graph import Context, Input, Node, cached
from surefoot.steps import download


@cached
def node(context: Context) -> Node | None:
    files = context.files("xlnet.model.path")
    if not (files and files.path.suffix == ".index"):
        return None
    return Node(
        run,
        version=1,
        settings={"path": context.setting("xlnet.model.path")},
        files=[files],
        gb=2 + 3 * files.megabytes / 1000,
    )


def has_fingerprints(context: Context) -> bool:
    """Returns whether the study starts from a model that tells what it was trained on."""
    if files := context.files("xlnet.model.path"):
        return files.paths[-1].name == FINGERPRINTS
    return bool((described := context.hub_models(context.study)) and described.has_fingerprints)


@cached
def starting_weights(context: Context) -> Input | None:
    """Returns the weights that XLNet starts from, if the study brings any."""
    more = [] if context.xlnet.tokenizer.path else [["spiece.model"]]
    if has_fingerprints(context):
        more.append([FINGERPRINTS])
    return (
        node(context)
        or context.files("xlnet.model.path")
        or download.node(context, "xlnet", "xlnet.model", [["config.json"], TORCH_WEIGHTS, *more])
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
