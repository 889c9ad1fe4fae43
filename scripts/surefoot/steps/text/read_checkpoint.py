"""Turns a TensorFlow checkpoint of the original into safetensors."""

import shutil

import safetensors.numpy
import tensorflow as tf

from surefoot.artifacts.job import Job
from surefoot.config.checkpoints import TORCH_WEIGHTS, XlnetFiles
from surefoot.errors import UserError
from surefoot.xlnet.tensorflow_names import OPTIMISER_STATE, under_public_names


def run(job: Job) -> None:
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
