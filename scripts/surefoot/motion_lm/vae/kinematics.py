"""Plain measures of a body's movement, which each latent holds beside what the VAE has learned.

Prompts mostly speak of these: where the body goes, how it turns, and how high its limbs are. They
are a few of the hundreds of features, so a learned latent gives them little room, and a model
learns them last. As channels of their own they stand out even at high noise, where a text decides.
"""

import numpy as np

from surefoot.config.sections.motion import KINEMATIC_CHANNELS
from surefoot.mocap.skeleton import Floats, Skeleton


def kinematics(clip: Floats, skeleton: Skeleton, frames_per_latent: int) -> Floats:
    """Returns [latents, channels] for features [T, F]. Each channel's usual range is about 1."""
    metres, fps = skeleton.metres, skeleton.fps
    joints = metres * clip[:, skeleton.positions].reshape(len(clip), -1, 3)
    wrists = joints[:, [chain[-1] - 1 for chain in skeleton.chains[3:]]]
    ankles = joints[:, [chain[3] - 1 for chain in skeleton.chains[:2]]]
    hand_steps = np.linalg.norm(np.diff(wrists, axis=0, append=wrists[-1:]), axis=2)
    root_height, lowest_ankle = metres * clip[:, 3], ankles[..., 1].min(1)
    measures = np.column_stack(
        [
            2 * fps * clip[:, 0] / 0.35,
            fps * metres * clip[:, 1] / 0.25,
            fps * metres * clip[:, 2] / 0.5 - 0.5,
            (root_height - lowest_ankle - 0.83) / 0.1,
            (lowest_ankle - 0.08) / 0.06,
            (ankles[:, 0, 1] - ankles[:, 1, 1]) / 0.1,
            np.abs(ankles[:, 0, 2] - ankles[:, 1, 2]) / 0.15 - 1,
            (wrists[..., 1] - root_height[:, None] - 0.1) / 0.2,
            fps * hand_steps.max(1) / 0.7 - 1,
        ]
    )
    assert measures.shape[1] == KINEMATIC_CHANNELS
    filled = np.pad(measures, ((0, -len(clip) % frames_per_latent), (0, 0)), mode="edge")
    # The hyperbolic arcsine keeps a sprint or a leap from outweighing all else.
    means = filled.reshape(-1, frames_per_latent, KINEMATIC_CHANNELS).mean(1)
    return np.asarray(2 * np.arcsinh(means / 2), np.float32)
