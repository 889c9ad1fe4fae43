# What the stages start from: the evaluator, the VAE and the text model, trained or brought.

EVALUATOR = public("motion/evaluator")
VAE = Path(motion.vae.path, "manifest.json") if motion.vae.path else public("motion/vae")
TEXT_MODEL = public("motion/text_model")
vectors = motion.evaluator.word_vectors
glove_files = plan.brought["motion.evaluator.word_vectors.path"]

if motion.evaluator.path:
    evaluator_files = [*plan.brought["motion.evaluator.path"], *glove_files]

    rule bring_evaluator:
        input:
            after=[MOTION.ready, *evaluator_files],
        output:
            artifact=EVALUATOR,
        log:
            log_of("bring_evaluator"),
        priority: GATE
        localrule: True
        container:
            MOTION.container
        params:
            **MOTION.step(
                "motion.bring_evaluator",
                recipe(
                    1,
                    path=motion.evaluator.path,
                    word_vectors=vectors.path,
                    files=listing(evaluator_files),
                ),
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

else:

    rule word_vectors:
        input:
            dataset=SAMPLES,
            xlnet=XLNET_MODEL if vectors.source == "xlnet" else [],
            tokenizer=TOKENIZER if vectors.source == "xlnet" else [],
            after=[MOTION.ready, *glove_files],
        output:
            artifact=private("word_vectors"),
        log:
            log_of("word_vectors"),
        localrule: True
        container:
            MOTION.container
        params:
            **MOTION.step(
                "word_vectors",
                recipe(1, motion.evaluator.seed, word_vectors=vectors, files=listing(glove_files)),
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule train_evaluator:
        input:
            dataset=SAMPLES,
            word_vectors=rules.word_vectors.output.artifact,
            after=[MOTION.ready, *rehearsed_motion(EVALUATOR, "evaluator")],
        output:
            artifact=EVALUATOR,
            weights=EVALUATOR.with_name("finest.tar"),
        log:
            log_of("evaluator"),
        container:
            MOTION_ONE.container
        threads: MOTION_ONE.threads
        resources:
            **MOTION_ONE.resources_of("evaluator"),
        params:
            **MOTION_ONE.step("motion.evaluator", RECIPES["evaluator"]),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


rule verify_evaluator:
    input:
        dataset=SAMPLES,
        evaluator=EVALUATOR,
        after=MOTION.ready,
    output:
        artifact=private("evaluator_check"),
    log:
        log_of("verify_evaluator"),
    priority: GATE
    localrule: plan.is_small("motion")
    container:
        MOTION.container
    resources:
        **MOTION.resources(20, 4),
    params:
        **MOTION.step("motion.verify_evaluator", RECIPES["verify_evaluator"]),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


if not motion.vae.path:

    rule train_vae:
        input:
            dataset=SAMPLES,
            after=[MOTION.ready, *rehearsed_motion(VAE, "vae")],
        output:
            artifact=VAE,
        log:
            log_of("vae"),
        container:
            MOTION_ALL.container
        threads: MOTION_ALL.threads
        resources:
            **MOTION_ALL.resources_of("vae"),
        params:
            **MOTION_ALL.step("motion.vae", RECIPES["vae"]),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


rule latents:
    input:
        dataset=SAMPLES,
        vae=VAE,
        after=MOTION.ready,
    output:
        artifact=private("latents"),
    log:
        log_of("latents"),
    container:
        MOTION_ONE.container
    threads: MOTION_ONE.threads
    resources:
        **MOTION_ONE.resources_of("latents"),
    params:
        **MOTION_ONE.step("motion.latents", RECIPES["latents"]),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


if motion.text_model.hub:

    rule download_gpt2:
        output:
            artifact=private("gpt2"),
        log:
            log_of("download_gpt2"),
        priority: GATE
        localrule: True
        params:
            **Host().step(
                "motion.download_gpt2",
                recipe(1, hub=motion.text_model.hub, revision=motion.text_model.revision),
            ),
        run:
            shell("{params.command} 2>&1 | tee {log:q}")

    TEXT_START = rules.download_gpt2.output.artifact

elif motion.text_model.path:
    TEXT_START = gpt2_files[0]

else:

    rule caption_corpus:
        input:
            dataset=SAMPLES,
            after=DATA.ready,
        output:
            artifact=private("caption_corpus"),
        log:
            log_of("caption_corpus"),
        priority: GATE
        localrule: True
        container:
            DATA.container
        params:
            **DATA.step("motion.caption_corpus", recipe(1)),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule caption_tokenizer:
        input:
            corpus=rules.caption_corpus.output.artifact,
            after=DATA.ready,
        output:
            artifact=private("caption_tokenizer"),
        log:
            log_of("caption_tokenizer"),
        priority: GATE
        localrule: True
        container:
            DATA.container
        params:
            **DATA.step(
                "text.tokenizer",
                recipe(
                    1,
                    tokenizer={
                        "vocab_size": motion.text_model.vocab_size,
                        "uncased": True,
                        "character_coverage": 1,
                    },
                    key="motion.text_model.vocab_size",
                    exact=False,
                ),
                "caption_tokenizer",
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    TEXT_START = rules.caption_tokenizer.output.artifact


rule train_text_model:
    input:
        dataset=SAMPLES,
        start=TEXT_START,
        after=[MOTION.ready, *gpt2_files, *rehearsed_motion(TEXT_MODEL, "text_model")],
    output:
        artifact=TEXT_MODEL,
    log:
        log_of("text_model"),
    container:
        MOTION_ALL.container
    threads: MOTION_ALL.threads
    resources:
        **MOTION_ALL.resources_of("text_model"),
    params:
        **MOTION_ALL.step("motion.text_model", RECIPES["text_model"]),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(
    evaluator=EVALUATOR,
    verify_evaluator=rules.verify_evaluator.output.artifact,
    vae=VAE,
    text_model=TEXT_MODEL,
)
TARGETS["motion_evaluator"] = [EVALUATOR, rules.verify_evaluator.output.artifact]
