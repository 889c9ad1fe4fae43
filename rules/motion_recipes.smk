# What each job of the motion branch reads. They stand together because the rehearsal plays all.

STAGES = [name for name, _ in motion.stages]
MOTION_ALL, MOTION_ONE, MOTION_REHEARSAL = (
    plan.devices("motion", takes) for takes in ("all", "one", "rehearsal")
)
gpt2_files = plan.brought["motion.text_model.path"]

RECIPES = {
    "evaluator": recipe(
        2, motion.evaluator.seed, evaluator=motion.evaluator.without("word_vectors")
    ),
    "verify_evaluator": recipe(2),
    "vae": recipe(2, study.seed, vae=motion.vae),
    "latents": recipe(2, vae=motion.vae.path),
    "text_model": recipe(2, study.seed, text_model=motion.text_model, files=listing(gpt2_files)),
    **{
        name: recipe(2, study.seed, stage=stage, model=motion.model.head)
        for name, stage in motion.stages
    },
    "evaluate": recipe(2, study.seed, stages=STAGES, scoring=motion.scoring),
}

# The rehearsal does not wait for XLNet: random vectors of the same width stand in for its own.
stand_in = motion.evaluator.word_vectors
if stand_in.source == "xlnet":
    stand_in = stand_in.model_copy(update={"width": xlnet.model.d_model})
motion_rehearsal = (
    plan.rehearsal("motion"),
    recipe(1, word_vectors=recipe(1, 0, word_vectors=stand_in), **RECIPES),
)


def rehearsed_motion(manifest, name):
    return rehearsed(manifest, RECIPES[name], *motion_rehearsal)
