# The evaluator, trained or brought.

EVALUATOR = public("motion/evaluator")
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
                    2,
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


REPORTED.update(evaluator=EVALUATOR, verify_evaluator=rules.verify_evaluator.output.artifact)
TARGETS["motion_evaluator"] = [EVALUATOR, rules.verify_evaluator.output.artifact]
