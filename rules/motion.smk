# The motion branch. Its steps' inputs and settings stand in `surefoot.steps.motion`.


# Writes the demo's made-up captures.
use rule step as demo_mocap with:
    output:
        stored("demo_mocap"),
    priority: GATE
    localrule: True


# Turns one shard's takes into features.
use rule step as import_mocap with:
    output:
        stored("import_mocap"),
    priority: GATE
    localrule: FEW_CAPTURES


# Splits the clips, and writes them in HumanML3D's layout.
use rule step as build_dataset with:
    output:
        stored("build_dataset"),
    priority: GATE
    localrule: FEW_CAPTURES


# Cuts one shard's takes of AMASS and HumanAct12 into HumanML3D's clips.
use rule step as import_amass with:
    output:
        stored("import_amass"),
    priority: GATE
    localrule: FEW_CAPTURES


# Joins those clips with the official captions and splits.
use rule step as build_humanml3d with:
    output:
        stored("build_humanml3d"),
    priority: GATE
    localrule: FEW_CAPTURES


# Gives the captions the lemmas and parts of speech that GloVe's evaluators read.
use rule step as tag_captions with:
    output:
        stored("tag_captions"),
    priority: GATE
    localrule: FEW_CAPTURES


# Reads every clip and caption, and packs them for the trainers.
use rule step as verify_dataset with:
    output:
        stored("verify_dataset"),
    priority: GATE
    localrule: FEW_CAPTURES


# Collects the captions and the tasks' wording.
use rule step as caption_corpus with:
    output:
        stored("caption_corpus"),
    priority: GATE
    localrule: True


# Trains the text model's tokenizer on them.
use rule step as caption_tokenizer with:
    output:
        stored("caption_tokenizer"),
    priority: GATE
    localrule: True


# Checks an evaluator that the study brings.
use rule step as bring_evaluator with:
    output:
        stored("bring_evaluator"),
    priority: GATE
    localrule: True


# Takes the VAE out of a checkpoint.
use rule step as bring_vae with:
    output:
        stored("bring_vae"),
    priority: GATE


# Makes a brought model what stage 1 starts from.
use rule step as bring_model with:
    output:
        stored("bring_model"),
    priority: GATE


# Runs each trainer and the scoring for a few steps, each handing over to the next.
use rule step as rehearse_motion with:
    output:
        stored("rehearse_motion"),
    priority: GATE


# Prepares the evaluator's word vectors. The two branches can join here.
use rule step as word_vectors with:
    output:
        stored("word_vectors"),
    priority: GATE
    localrule: True


# Computes the token states of all captions with the evaluator's frozen text encoder.
use rule step as encode_captions with:
    output:
        stored("encode_captions"),


# Does the same for a model that has another text encoder.
use rule step as encode_model_captions with:
    output:
        stored("encode_model_captions"),


# Trains an evaluator on those states.
use rule step as train_contrastive_evaluator with:
    output:
        stored("train_contrastive_evaluator"),
    priority: EARLY


# Trains an evaluator of the official architecture.
use rule step as train_evaluator with:
    output:
        stored("train_evaluator"),
    priority: EARLY


# Embeds real texts and motions with it.
use rule step as verify_evaluator with:
    output:
        stored("verify_evaluator"),
    priority: GATE
    localrule: FEW_CAPTURES


# Trains the VAE.
use rule step as train_vae with:
    output:
        stored("train_vae"),
    priority: EARLY


# Encodes the training clips with it.
use rule step as latents with:
    output:
        stored("latents"),


# Joins training clips in pairs, and encodes those too.
use rule step as joined_clips with:
    output:
        stored("joined_clips"),


# Trains a GPT-2 on the captions.
use rule step as train_text_model with:
    output:
        stored("train_text_model"),


# Teaches the motion branch to generate from text.
use rule step as stage1 with:
    output:
        stored("stage1"),


# Adds captioning and prediction.
use rule step as stage2_align with:
    output:
        stored("stage2_align"),


# Adds instructions.
use rule step as stage2_instruct with:
    output:
        stored("stage2_instruct"),


# Trains both branches together.
use rule step as stage3 with:
    output:
        stored("stage3"),


# Scores the VAE and each stage on the test split.
use rule step as evaluate with:
    output:
        stored("evaluate"),
