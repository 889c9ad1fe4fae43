"""The motion branch's settings. The defaults are those of `small` under the recipe `original`."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, model_validator

from surefoot.config.sections.base import (
    BatchSize,
    Clip,
    Count,
    LearningRate,
    Location,
    OnTheHub,
    Optimiser,
    Positive,
    RecipeName,
    SaveSteps,
    Section,
    Seed,
    Share,
    Size,
    Steps,
    Training,
    Weight,
    one_or_more,
)
from surefoot.config.sections.dataset import DatasetSettings
from surefoot.config.sections.xlnet import VocabularySize

KINEMATIC_CHANNELS = 10
Dropout = Annotated[Share, Field(description="The share of activations dropped in training.")]
Heads = Annotated[Size, Field(description="The number of attention heads, a divisor of the width.")]
Rewording = Annotated[
    Weight, Field(le=1, description="The share of captions in prompts that are reworded.")
]
GuidanceScale = Annotated[Weight, Field(ge=1)]
GuidanceScales = Annotated[list[GuidanceScale], Field(min_length=1), one_or_more(GuidanceScale)]
BareObjective = Literal["bare_motion", "bare_caption", "bare_prediction"]
MotionObjective = Literal["motion", "motion_of_frames", "motion_of_seconds", "any_motion"]
CaptionObjective = Literal["caption", "caption_with_frames", "caption_with_seconds"]
InstructedObjective = Literal[MotionObjective, CaptionObjective, "prediction", "inbetween"]
TextObjective = Literal[
    "frames", "seconds", "caption_of_frames", "caption_of_seconds", "any_caption"
]
MORE_MOTION: list[InstructedObjective] = ["motion"] * 4
Objectives = Annotated[
    list[Literal[BareObjective, InstructedObjective, TextObjective]],
    Field(
        min_length=1,
        description="The stage's training objectives. Each sample draws one uniformly, so a "
        "repeated objective is drawn more often. One must be `bare_motion` or `motion`.",
    ),
]


class WordVectorSettings(Section):
    source: Literal["captions", "xlnet", "glove"] = "captions"
    """Where the word vectors come from: learned with the evaluator (`captions`), taken from this
    study's XLNet, or read from `path` (`glove`)."""
    path: Location | None = None
    """The folder with GloVe's `our_vab_data.npy` and its two index files, under `source: glove`."""
    width: Size = 64
    """The size of a word vector, under `source: captions`."""


class MotionTraining(Training):
    batch_size: BatchSize = 32


class MovementTraining(MotionTraining):
    steps: Steps = 1000
    learning_rate: LearningRate = 2e-3
    clip: Clip = 0.0


class MatchingTraining(MotionTraining):
    steps: Steps = 1500
    batch_size: Annotated[BatchSize, Field(ge=2)] = 32
    clip: Clip = 0.5
    decoy_weight: Weight = 1.0
    """The weight of a loss that keeps a text further from its clip frozen or reversed than from the
    clip itself."""


class TextEncoderSettings(Section):
    hub: OnTheHub | None = None
    """The name of a pretrained, BERT-like sentence encoder on the Hugging Face hub."""
    revision: OnTheHub = "main"
    """The branch, tag or commit of `hub`."""
    path: Location | None = None
    """A folder with such an encoder's `config.json`, `model.safetensors` and `tokenizer.json`."""
    prefix: str = ""
    """What goes before each caption, such as the `query: ` that E5 was trained with."""

    @property
    def is_set(self) -> bool:
        return bool(self.hub or self.path)


class ContrastiveTraining(MotionTraining):
    width: Size = 192
    """The width of the convolutions over tokens and over frames."""
    embedding_width: Size = 128
    """The width of the space in which texts and motions are compared."""
    temperature: Positive = 0.1
    """The loss divides the cosines between texts and motions by this."""
    dropout: Dropout = 0.2
    optimiser: Optimiser = "muon"
    learning_rate: LearningRate = 4e-3
    weight_decay: Weight = 0.2
    steps: Steps = 800
    save_steps: SaveSteps = 200
    batch_size: Annotated[BatchSize, Field(ge=2)] = 64


class EvaluatorSettings(Section):
    path: Location | None = None
    """Your own evaluator: a folder of ours, or the official `t2m` folder."""
    text_encoder: TextEncoderSettings = TextEncoderSettings()
    contrastive: ContrastiveTraining = ContrastiveTraining()
    word_vectors: WordVectorSettings = WordVectorSettings()
    movement_width: Size = 128
    """The width of the convolutions over time."""
    text_width: Size = 64
    """The width of the GRU over words."""
    motion_width: Size = 128
    """The width of the GRU over movements."""
    embedding_width: Size = 64
    """The width of the space in which texts and motions are compared."""
    movement: MovementTraining = MovementTraining()
    matching: MatchingTraining = MatchingTraining()
    seed: Seed = 0
    """The evaluator's own seed, so that it stays the same while you vary the study's `seed`."""


OF_GRU_EVALUATOR = (
    "word_vectors movement_width text_width motion_width embedding_width movement matching"
).split()
"""The settings of an evaluator with GRUs, as the official one has. A contrastive one reads none."""


class VaeShape(Section):
    frames_per_latent: Annotated[Count, Field(le=32)] = 8
    """The number of frames that share one latent. MLD's VAE has 0."""
    architecture: Literal["convolutional", "mld"] = Field(
        default_factory=lambda values: "convolutional" if values["frames_per_latent"] else "mld",
        exclude=True,  # Stored shapes and keys state MLD's VAE by its 0 frames.
    )
    """Convolutions with a latent for every few frames, which is the default, or MLD's transformer
    with one latent for a whole clip."""
    latent_width: Size = 24
    """The width of each latent. MLD's latent is as wide as `width`."""
    width: Size = 128
    """The width of the hidden states."""
    feed_forward: Size = 256
    """The width of MLD's feed-forward layers."""
    layers: Size = 3
    """The number of layers in the encoder, and in the decoder. MLD's VAE needs an odd number."""
    heads: Heads = 4
    frames_per_token: Annotated[Size, Field(le=8)] = 4
    """The number of frames that are read together as one token."""
    log_variance_offset: float = -6.0
    """A constant that is added to the encoder's log variance, so that noise does not drown the
    latent at the start."""
    root_follows_feet: bool = False
    """Whether the decoder learns which foot bears the weight, and moves the root so that this foot
    stays in its place. MLD's decoder cannot."""
    kinematics_weight: Weight = 0.0
    """Above 0, each latent also holds ten plain measures of its frames, such as the root's velocity
    and the hands' heights, times this. A model then learns sooner what prompts say of them."""

    @model_validator(mode="before")
    @classmethod
    def _without_frames_for_mld(cls, values: Any) -> Any:
        is_mld = isinstance(values, dict) and values.get("architecture") == "mld"
        return values | {"frames_per_latent": 0} if is_mld else values

    @property
    def learned_width(self) -> int:
        return self.width if self.architecture == "mld" else self.latent_width

    @property
    def latent(self) -> int:
        return self.learned_width + (KINEMATIC_CHANNELS if self.kinematics_weight else 0)

    def latent_count(self, frames: int) -> int:
        return 1 if self.architecture == "mld" else -(-frames // self.frames_per_latent)


class VaeSettings(VaeShape, MotionTraining):
    path: Location | None = None
    """A VAE folder of ours, or MLD's checkpoint."""
    steps: Steps = 5000
    learning_rate: LearningRate = 2e-3
    batch_size: BatchSize = 16
    dropout: Dropout = 0.0
    position_weight: Weight = 0.5
    """The weight of an added loss on the local joint positions."""
    velocity_weight: Weight = 2.0
    """The weight of an added loss on the root's velocity and on the joints' steps from frame to
    frame."""
    joint_weight: Weight = 0.0
    """The weight of an added loss on the joint positions that are recovered from the features."""
    contact_weight: Weight = 0.0
    """The weight of an added loss on the steps of feet that stand still in the real clip."""
    kl_weight: Weight = 1e-4
    """The weight of the latents' KL divergence from a standard normal."""


class TextModelSettings(MotionTraining):
    hub: OnTheHub | None = None
    """The name of a GPT-2 on the Hugging Face hub to start from. With it, `steps` is 0 unless you
    set it."""
    revision: OnTheHub = "main"
    """The branch, tag or commit of `hub`."""
    path: Location | None = None
    """A GPT-2 to start from: a folder with `config.json`, `model.safetensors` and
    `tokenizer.json`."""
    vocab_size: VocabularySize = 1000
    sample_mb: Positive | None = None
    """The most captions that the tokenizer is trained on, in MB. By default all, which takes about
    25 times their size in memory."""
    layers: Size = 2
    """The number of transformer layers."""
    width: Size = 128
    """The width of the hidden states."""
    heads: Heads = 4
    rewording: Rewording = 0.5
    steps: Steps = 600
    learning_rate: LearningRate = 2e-3


class HeadSettings(Section):
    head_width: Size = 192
    """The width of the diffusion head."""
    head_blocks: Size = 3
    """The number of residual blocks in the diffusion head."""
    token_layers: Count = 0
    """The number of layers in which the head lets a caption's token states attend to each other."""
    attribute_layers: Count = 0
    """The number of layers of a classifier that reads from a caption's token states what the motion
    must show, such as an action, its side and its count. It learns from the described clips."""
    prediction: Literal["flow", "x0", "epsilon"] = "flow"
    """What the head predicts: a flow's velocity (8 steps to sample), or else the clean latent or
    the noise of MotionGPT3's diffusion (100 steps)."""
    time_shift: Annotated[Positive, Field(ge=1, le=100)] = 1.0
    """The shift of a flow's noise levels. Above 1, it is trained and sampled more at high noise.
    There the text decides what lasts for a whole clip, such as which arm moves; at less noise, the
    latents give it away."""
    solver: Literal["euler", "adams_bashforth"] = "euler"
    """How a flow is sampled. Adams-Bashforth is of second order at the same cost, as it also uses
    the step before. Euler's few steps give motions that move too little."""
    dropout: Dropout = 0.0


class MotionModelSettings(HeadSettings):
    path: Location | None = None
    """What stage 1 starts from, with its VAE: our model folder, or MotionGPT3's checkpoint."""
    latent_scale: Positive = 0.8457
    """The factor on the latents of a MotionGPT3 checkpoint. The default is the released
    checkpoint's."""

    text_encoder: TextEncoderSettings = TextEncoderSettings()

    @property
    def head(self) -> HeadSettings:
        return HeadSettings(**self.without("path", "latent_scale", "text_encoder"))


class Stage(MotionTraining):
    tasks: Objectives = ["bare_motion"]
    rewording: Rewording = 0.5
    joined_share: Annotated[Weight, Field(le=1)] = 0.0
    """The share of motions to generate that are two clips joined, under the caption "A, then B"."""
    described_share: Annotated[Weight, Field(le=1)] = 0.0
    """The share of motions to generate that are spliced from the training clips, under a
    description from their joints."""
    replay_share: Annotated[Weight, Field(lt=1)] = 0.0
    """The share of rows whose caption and motion the stage's starting model has generated. They
    keep a trained model from forgetting what the new clips do not show."""
    caption_noise: Weight = 0.0
    """The standard deviation of an offset that is added to all of a caption's token states. It
    keeps a model with a text encoder from knowing a clip by a rare word."""
    steps: Steps = 5000
    save_steps: SaveSteps = 1000
    head_rate_factor: Positive = 1.0
    """The learning rate of the head and the input projection, as a multiple of `learning_rate`."""
    denoiser_rate_factor: Positive = 1.0
    """A further factor on the rate of the head, but for the layers that pool its condition. Under
    1, a stage with few motions in a batch keeps more of what the stage before has learned."""
    train_text: bool = False
    """Whether the text branch learns."""
    text_weight: Weight = 1.0
    """The weight of the next-token loss."""
    attribute_weight: Weight = 0.0
    """The weight of the attribute classifier's loss. With 0, the classifier is frozen."""
    diffusion_weight: Positive = 0.5
    """The weight of the diffusion loss."""
    guidance: GuidanceScales = [1, 1.5, 2, 2.5, 3]
    """The guidance scale when this stage generates, or several for validation to choose from.
    1 is none."""

    @property
    def spliced_shares(self) -> dict[str, float]:
        """Returns the kinds that it trains on. A stage without steps needs none made."""
        shares = {"joined": self.joined_share, "described": self.described_share}
        return {k: share for k, share in shares.items() if share and (self.steps or self.epochs)}


class Stage1(Stage):
    learning_rate: LearningRate = 2e-3
    text_weight: Weight = 0.0
    diffusion_weight: Positive = 1.0


class Stage2Align(Stage):
    tasks: Objectives = list(get_args(BareObjective))
    steps: Steps = 800
    learning_rate: LearningRate = 5e-4


class Stage2Instruct(Stage):
    tasks: Objectives = [*get_args(InstructedObjective), *MORE_MOTION]
    steps: Steps = 4500
    learning_rate: LearningRate = 1e-3


class Stage3(Stage):
    tasks: Objectives = [*get_args(InstructedObjective), *MORE_MOTION, *get_args(TextObjective)]
    steps: Steps = 4000
    learning_rate: LearningRate = 5e-4
    train_text: bool = True


class Stages(Section):
    """The training stages, in the order in which they run. Each starts from the one before."""

    stage1: Stage1 = Stage1()
    stage2_align: Stage2Align = Stage2Align()
    stage2_instruct: Stage2Instruct = Stage2Instruct()
    stage3: Stage3 = Stage3()


class BertScoreSettings(Section):
    hub: OnTheHub | None = None
    """The name of the hub model that BERTScore uses. Setting it turns BERTScore on. Papers use
    `FacebookAI/roberta-large`."""
    revision: OnTheHub = "main"
    """The branch, tag or commit of `hub`."""
    layer: Size = 17
    """The layer whose states are compared."""


class ScoringSettings(Section):
    replications: Annotated[Size, Field(ge=2)] = 20
    """The number of draws of captions, crops, pools and noise behind each confidence interval."""
    multimodality: Literal["last", "all", "none"] = "last"
    """The stages whose MultiModality is measured. It takes 1,700 more generations in each
    replication."""
    bertscore: BertScoreSettings = BertScoreSettings()


class MotionSettings(Section):
    preset: Literal["demo", "tiny", "language", "small", "paper"] = "language"
    """The preset that gives the values of all settings that you leave out."""
    recipe: RecipeName = "fast"
    """How the VAE and the stages are optimised: with Muon (`fast`), or with AdamW (`original`). The
    evaluator is the same under both."""
    dataset: DatasetSettings = DatasetSettings()
    evaluator: EvaluatorSettings = EvaluatorSettings()
    vae: VaeSettings = VaeSettings()
    text_model: TextModelSettings = TextModelSettings()
    model: MotionModelSettings = MotionModelSettings()
    stages: Stages = Stages()
    scoring: ScoringSettings = ScoringSettings()

    @property
    def uses_demo_mocap(self) -> bool:
        return self.preset == "demo" and not self.dataset.is_given
