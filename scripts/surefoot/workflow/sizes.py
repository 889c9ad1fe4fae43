"""The memory that one trainer needs, from its settings alone.

Micro-batches are sized by this figure, and their size changes the rounding. So it must be the same
for every submission, which a measurement would not be.
"""

import math
from typing import NamedTuple

from surefoot.config.inputs.encoder_model import EncoderShape
from surefoot.config.sections.encoder import EncoderSettings
from surefoot.config.sections.motion import MotionSettings
from surefoot.config.sections.text import USUAL_LENGTH
from surefoot.config.sections.xlnet import XlnetSettings

LIBRARIES_GB = 1.5
MOST_ACTIVATIONS_GB = 16  # Micro-batches of this size already fill a CPU.
BYTES_A_SAVED_NUMBER = 8  # four, and as many for the backward pass
NUMBERS_A_THREAD = 1e7
GPT2 = {"vocab_size": 50257, "layers": 12, "width": 768}
MOST_FRAMES, MOST_TOKENS = 196, 64


class Size(NamedTuple):
    parameters: float
    saved_numbers: float
    """The count of numbers that a whole batch saves for its backward pass."""

    @property
    def state_gb(self) -> float:
        """Returns the memory of the weights, their gradients and the optimiser's two moments."""
        return 16 * self.parameters / 1e9

    @property
    def useful_threads(self) -> int:
        """Returns the most threads that help. More would only wait for each other."""
        return max(1, round(self.saved_numbers / NUMBERS_A_THREAD))

    def cpu_gb(self, ranks: int) -> int:
        activations = BYTES_A_SAVED_NUMBER * self.saved_numbers / ranks / 1e9
        return math.ceil(LIBRARIES_GB + self.state_gb + min(activations, MOST_ACTIVATIONS_GB))

    @property
    def beside_gpu_gb(self) -> int:
        """Returns the host memory for CUDA's libraries, and for saving a checkpoint."""
        return math.ceil(4 * LIBRARIES_GB + 2 * self.state_gb)


def _transformer(layers: int, width: int, inner: int, tokens: int, scores: int) -> Size:
    """Estimates a transformer's size. `scores` are one token's attention weights over all heads."""
    return Size(
        layers * (5 * width + 2 * inner) * width,
        layers * tokens * (16 * width + 3 * inner + 3 * scores),
    )


def of_xlnet(xlnet: XlnetSettings) -> Size:
    model, records, pieces = xlnet.model, xlnet.records, xlnet.tokenizer.vocab_size
    tokens = records.batch_size * (records.seq_len + xlnet.training_targets)
    scores = model.n_head * (xlnet.train.mem_len + records.seq_len)
    layers = _transformer(model.n_layer, model.d_model, model.d_inner, tokens, scores)
    logits = 3 * records.batch_size * xlnet.training_targets * pieces
    return Size(layers.parameters + pieces * model.d_model, layers.saved_numbers + logits)


def of_encoder(encoder: EncoderSettings, shape: EncoderShape) -> Size:
    """Estimates the largest of its trainings. Rows of an unstated length count as usual ones."""
    batches = [(encoder.train.batch_size, encoder.train.seq_len)]
    batches += ((task.batch_size, task.max_len or USUAL_LENGTH) for task in encoder.tasks)
    rows, length = max(batches, key=math.prod)
    layers = _transformer(
        shape.layers, shape.width, shape.inner, rows * length, shape.heads * length
    )
    logits = 3 * rows * length * encoder.train.mask_share * shape.vocab_size
    return Size(layers.parameters + shape.vocab_size * shape.width, layers.saved_numbers + logits)


def of_motion(motion: MotionSettings) -> Size:
    """Estimates the largest motion trainer's size. A hub model is taken to be GPT-2."""
    vae = motion.vae
    text = motion.text_model.model_copy(update=GPT2 if motion.text_model.hub else {})
    frames = MOST_FRAMES // vae.frames_per_token
    autoencoder = _transformer(
        2 * vae.layers, vae.width, vae.feed_forward, vae.batch_size * frames, vae.heads * frames
    )
    tokens = MOST_TOKENS * max(text.batch_size, *(stage.batch_size for _, stage in motion.stages))
    branch = _transformer(text.layers, text.width, 4 * text.width, tokens, text.heads * MOST_TOKENS)
    latents = vae.latent_count(MOST_FRAMES)
    rows, width = tokens // MOST_TOKENS, motion.model.head_width
    head = _transformer(motion.model.head_blocks, width, 2 * width, rows * latents, 4 * latents)
    stage = Size(
        2 * branch.parameters + text.vocab_size * text.width + head.parameters,
        branch.saved_numbers + head.saved_numbers + tokens * text.vocab_size,
    )
    return Size(*map(max, autoencoder, stage))
