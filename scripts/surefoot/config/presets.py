"""How each preset differs from the schema's defaults, and what the recipe `fast` changes in it.

Under the recipe `original`, a released preset's values never change.
"""

from typing import Any, get_args

from surefoot.config.dotted import merged
from surefoot.config.sections.motion import InstructedObjective, Stages, TextObjective

_PUBLISHED_XLNET = {
    "recipe": "original",
    "tokenizer": {"vocab_size": 32000},
    "records": {"batch_size": 32, "seq_len": 512, "num_passes": 1},
    "train": {
        "steps": 500_000,
        "save_steps": 10_000,
        "learning_rate": 1e-4,
        "min_lr_ratio": 0.001,
        "weight_decay": 0.01,
        "adam_epsilon": 1e-6,
        "init": "original",
        "dropout": 0.1,
        "dropatt": 0.1,
        "mem_len": 384,
    },
    "finetune": {
        "steps": 1200,
        "save_steps": 200,
        "batch_size": 32,
        "learning_rate": 3e-5,
        "even_top_layer": False,
        "dropout": 0.1,
    },
}
_CONSTANT_RATE = {"learning_rate": 1e-4, "warmup_steps": 0, "min_lr_ratio": 1.0}
_PAPER_STAGE = _CONSTANT_RATE | {
    "batch_size": 64,
    "clip": 0,
    "save_steps": 8000,
    "guidance": 1,
    "rewording": 0,
}
# The original's cosine spans 1,000 epochs, of which a stage runs at most 300.
_PAPER_STAGE |= {"min_lr_ratio": 0.8}

PRETRAINED_TEXT_MODEL = {"steps": 0, "learning_rate": 5e-5}
"""What every preset says of a text model that the user brings."""

CONTINUED_RATE, CONTINUED_FINETUNE_RATE = 1e-4, 3e-5
"""The learning rates of an XLNet that starts from trained weights."""
ENCODER_LENGTHS = {"train": {"epochs": 3}, "finetune": {"epochs": 3}}
"""They stand here, and not in the schema, so that a user's `steps` takes their place."""
KIT_FEATURES, KIT_MIN_FRAMES = 251, 24

DEFAULT_PRESETS = {"xlnet": "small", "motion": "language"}
ENGLISH_ENCODER = {
    "hub": "sentence-transformers/all-MiniLM-L6-v2",
    "revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
EVALUATORS_ENCODER = {
    "hub": "intfloat/e5-small-v2",
    "revision": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "prefix": "query: ",
}
"""A judge must not read captions as the model does, or it would share the model's mistakes."""
_LANGUAGE_STAGE = {
    "batch_size": 64,
    "rewording": 0.6,
    "joined_share": 0.06,
    "described_share": 0.44,
    "caption_noise": 0.2,
    "guidance": 2,
}
_LATER_STAGE = _LANGUAGE_STAGE | {"denoiser_rate_factor": 0.2}
CONTINUED_STAGES = {
    "stage1": {"steps": 0, "replay_share": 0.4, "attribute_weight": 0},
    "stage2_align": {"steps": 0},
    "stage2_instruct": {"steps": 0},
    "stage3": {
        "steps": 1600,
        "save_steps": 400,
        "batch_size": 32,
        "learning_rate": 1e-3,
        "weight_decay": 0,
        "denoiser_rate_factor": 1,
        "replay_share": 0.4,
        "guidance": [1, 1.5, 2],
    },
}
"""What `language` says of a model of ours that has been through all stages already. Stage 1 has
replay for those who give it steps."""

_TINY_MOTION = {
    "evaluator": {
        "movement_width": 32,
        "text_width": 32,
        "motion_width": 32,
        "embedding_width": 16,
        "movement": {"steps": 100},
        "matching": {"steps": 200, "learning_rate": 4e-3},
    },
    "vae": {
        "width": 64,
        "layers": 1,
        "latent_width": 12,
        "steps": 300,
        "learning_rate": 4e-3,
    },
    "text_model": {"vocab_size": 300, "width": 64, "layers": 1, "steps": 150},
    "model": {"head_width": 64, "head_blocks": 2},
    "stages": {
        "stage1": {"steps": 400, "learning_rate": 4e-3, "guidance": 2},
        "stage2_align": {"steps": 40, "learning_rate": 1e-3, "guidance": 2},
        "stage2_instruct": {"steps": 300, "learning_rate": 3e-3, "guidance": 2},
        "stage3": {"steps": 200, "learning_rate": 1e-3, "guidance": [1, 2]},
    },
    "scoring": {"replications": 3},
}
_DEMO_MOTION = {
    "vae": {
        "frames_per_latent": 16,
        "latent_width": 24,
        "steps": 400,
        "learning_rate": 8e-3,
        "kl_weight": 3e-3,
        "velocity_weight": 0,  # It slows a short training on made-up clips, which are mostly still.
    },
    "model": {"head_width": 96, "time_shift": 6},
    "stages": merged(
        {name: {"rewording": 0} for name in Stages.model_fields},
        {
            "stage1": {"steps": 300, "learning_rate": 8e-3, "train_text": True},
            "stage2_align": {"steps": 10},
            "stage2_instruct": {"steps": 10},
            "stage3": {
                "steps": 200,
                "learning_rate": 6e-3,
                "guidance": [1.5, 2],
                "tasks": ["motion"] * 6 + ["caption"] * 2 + ["prediction", "inbetween"],
            },
        },
    ),
    "scoring": {"multimodality": "none"},
}
"""The demo has about two minutes, so it trains mostly the VAE, the first stage and the last."""

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "xlnet": {
        "demo": {
            "tokenizer": {"vocab_size": 200},
            "records": {"batch_size": 8, "seq_len": 64, "num_passes": 1},
            "model": {"n_layer": 2, "d_model": 64, "d_inner": 128},
            "train": {"steps": 300, "save_steps": 100, "learning_rate": 4e-3},
            "finetune": {
                "steps": 100,
                "repeats": 2,
                "learning_rate": 2e-3,
                "rate_factors": [[1, 1], [1, 10]],
            },
        },
        "small": {},
        "base": _PUBLISHED_XLNET
        | {"model": {"n_layer": 12, "d_model": 768, "n_head": 12, "d_inner": 3072}},
        "large": _PUBLISHED_XLNET
        | {"model": {"n_layer": 24, "d_model": 1024, "n_head": 16, "d_inner": 4096}},
    },
    "motion": {
        "demo": merged(_TINY_MOTION, _DEMO_MOTION),
        "tiny": _TINY_MOTION,
        "language": {
            "evaluator": {"text_encoder": EVALUATORS_ENCODER},
            "vae": {
                "latent_width": 32,
                "root_follows_feet": True,
                "kinematics_weight": 3.5,
                "steps": 3000,
                "position_weight": 2,
                "contact_weight": 0.3,
            },
            "text_model": {"sample_mb": 2},
            "model": {
                "text_encoder": ENGLISH_ENCODER,
                "token_layers": 1,
                "attribute_layers": 2,
                "time_shift": 3,
                "solver": "adams_bashforth",
            },
            "stages": {
                "stage1": _LANGUAGE_STAGE
                | {"steps": 4800, "batch_size": 128, "save_steps": 1600, "attribute_weight": 0.05},
                "stage2_align": _LATER_STAGE | {"steps": 200},
                "stage2_instruct": _LATER_STAGE | {"steps": 500},
                "stage3": _LATER_STAGE | {"steps": 1000},
            },
            "scoring": {"replications": 5},
        },
        "small": {},
        "paper": {
            "recipe": "original",
            "dataset": {"min_frames": 40},
            "evaluator": {"word_vectors": {"source": "glove"}, "matching": {"decoy_weight": 0}},
            "vae": _CONSTANT_RATE
            | {
                "architecture": "mld",
                "velocity_weight": 0,
                "width": 256,
                "feed_forward": 1024,
                "layers": 9,
                "frames_per_token": 1,
                "log_variance_offset": 0,
                "dropout": 0.1,
                "position_weight": 0,
                "joint_weight": 1,
                "batch_size": 128,
                "steps": 1_100_000,
                "save_steps": 20_000,
                "clip": 0,
            },
            "text_model": {"hub": "openai-community/gpt2", "rewording": 0},
            "model": {
                "head_width": 1024,
                "head_blocks": 3,
                "prediction": "epsilon",
                "dropout": 0.1,
            },
            "stages": {
                "stage1": _PAPER_STAGE | {"steps": 160_000, "head_rate_factor": 2, "guidance": 3},
                "stage2_align": _PAPER_STAGE | {"steps": 110_000},
                "stage2_instruct": _PAPER_STAGE
                | {"steps": 110_000, "learning_rate": 8e-5, "tasks": get_args(InstructedObjective)},
                "stage3": _PAPER_STAGE
                | {
                    "steps": 55_000,
                    "learning_rate": 1e-5,
                    "tasks": get_args(InstructedObjective) + get_args(TextObjective),
                },
            },
        },
    },
}

_MUON = {"optimiser": "muon", "weight_decay": 0.1}
_FAST_PRETRAINING = _MUON | {
    "decay_method": "wsd",
    "decay_share": 0.8,
    "min_lr_ratio": 0,
    "extra_targets": 2,
    "embedding_rate_factor": 3,
    "validation_batches": 16,
}
_FAST_MOTION = {"vae": {"optimiser": "muon"}, "stages": dict.fromkeys(Stages.model_fields, _MUON)}
_LANGUAGE_RATES = {
    "vae": {"learning_rate": 3e-3},
    "stages": {name: {"learning_rate": 1.5e-3} for name in Stages.model_fields}
    | {"stage1": {"learning_rate": 3e-3}},
}

FAST: dict[str, dict[str, dict[str, Any]]] = {
    "xlnet": {
        "demo": {"train": _FAST_PRETRAINING | {"steps": 200}},
        "small": {
            "train": _FAST_PRETRAINING | {"steps": 560, "save_steps": 280, "learning_rate": 3e-3}
        },
        "base": {"train": _FAST_PRETRAINING},
        "large": {"train": _FAST_PRETRAINING},
    },
    "motion": dict.fromkeys(PRESETS["motion"], _FAST_MOTION)
    | {"language": merged(_FAST_MOTION, _LANGUAGE_RATES)},
}
"""What the recipe `fast` changes in each preset. Muon's update has the size of Adam's, so a preset
that has not been tuned for it keeps its rates."""
