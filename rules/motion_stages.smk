# The rehearsal, the four stages, and their scores.

MOTION_METRICS = plan.place("motion/metrics.json")
STAGE_MODELS = {name: public(f"motion/{name}") for name in STAGES[:-1]}
STAGE_MODELS[STAGES[-1]] = public("motion/model")
BERTSCORE = []

if motion.scoring.bertscore.hub:
    BERTSCORE = download(
        "bertscore",
        "motion.scoring.bertscore",
        motion.scoring.bertscore,
        [[name] for name in (*GPT2_FILES, "tokenizer_config.json")],
    )


rule rehearse_motion:
    input:
        dataset=SAMPLES,
        start=FIRST_START if motion.model.path else TEXT_START,
        evaluator=EVALUATOR if motion.evaluator.path else [],
        vae=VAE if vae_files else [],
        bertscore=BERTSCORE,
        after=MOTION.ready,
    output:
        artifact=motion_rehearsal[0],
    log:
        log_of("rehearse_motion"),
    priority: GATE
    container:
        MOTION_REHEARSAL.container
    threads: MOTION_REHEARSAL.threads
    resources:
        **MOTION_REHEARSAL.resources_of(),
    params:
        **MOTION_REHEARSAL.step("motion.rehearse", motion_rehearsal[1], "rehearse_motion"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


for stage, start in zip(STAGES, [FIRST_START, *STAGE_MODELS.values()]):

    rule:
        name:
            stage
        input:
            start=start,
            dataset=SAMPLES,
            vae=VAE,
            latents=rules.latents.output.artifact,
            evaluator=EVALUATOR,
            check=rules.verify_evaluator.output.artifact,
            after=[MOTION.ready, *rehearsed_motion(STAGE_MODELS[stage], stage)],
        output:
            artifact=STAGE_MODELS[stage],
        log:
            log_of(stage),
        container:
            MOTION_ALL.container
        threads: MOTION_ALL.threads
        resources:
            **MOTION_ALL.resources_of(stage),
        params:
            **MOTION_ALL.step("motion.stage", RECIPES[stage], stage),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


rule evaluate:
    input:
        dataset=SAMPLES,
        evaluator=EVALUATOR,
        vae=VAE,
        stages=list(STAGE_MODELS.values()),
        bertscore=BERTSCORE,
        after=[MOTION.ready, rules.rehearse_motion.output.artifact],
    output:
        artifact=private("scores"),
        metrics=[MOTION_METRICS.with_suffix(suffix) for suffix in SUFFIXES],
    log:
        log_of("evaluate"),
    container:
        MOTION_ONE.container
    threads: MOTION_ONE.threads
    resources:
        **MOTION_ONE.resources_of("evaluate"),
    params:
        **MOTION_ONE.step("motion.evaluate", RECIPES["evaluate"], metrics=MOTION_METRICS),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(STAGE_MODELS, evaluate=rules.evaluate.output.artifact)
TARGETS["motion"] = [STAGE_MODELS[STAGES[-1]], *rules.evaluate.output]
