# What stage 1 starts from: a VAE and a text model, trained or brought, or a whole model.

from surefoot.config.brought import GPT2_FILES

TEXT_MODEL = public("motion/text_model")
VAE = public("motion/vae")
vae_files = plan.brought["motion.vae.path"] or plan.brought["motion.model.path"]
model_files = plan.brought["motion.model.path"]

if motion.vae.path and vae_files[0].name == "manifest.json":
    VAE = vae_files[0]

elif vae_files:

    rule bring_vae:
        input:
            dataset=SAMPLES,
            after=[MOTION.ready, *vae_files],
        output:
            artifact=VAE,
        log:
            log_of("bring_vae"),
        priority: GATE
        container:
            MOTION.container
        resources:
            **MOTION.resources(gb=2 + 2 * vae_files[0].stat().st_size / 1e9),
        params:
            **MOTION.step(
                "motion.bring_vae",
                recipe(1, path=vae_files[0], heads=motion.vae.heads, files=listing(vae_files)),
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

else:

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


if motion.text_model.hub:
    TEXT_START = download(
        "gpt2", "motion.text_model", motion.text_model, [[name] for name in GPT2_FILES]
    )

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
            **DATA.step("motion.caption_corpus", recipe(2)),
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


if motion.model.path:
    FIRST_START = private("brought_model")

    rule bring_model:
        input:
            vae=VAE,
            gpt2=[] if model_files[0].name == "manifest.json" else TEXT_START,
            after=[MOTION.ready, *model_files],
        output:
            artifact=FIRST_START,
        log:
            log_of("bring_model"),
        priority: GATE
        container:
            MOTION.container
        resources:
            **MOTION.resources(gb=4 + 3 * model_files[0].stat().st_size / 1e9),
        params:
            **MOTION.step(
                "motion.bring_model",
                recipe(1, **motion.model.model_dump(), files=listing(model_files)),
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    REPORTED.update(vae=VAE, bring_model=FIRST_START)

else:
    FIRST_START = TEXT_MODEL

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

    REPORTED.update(vae=VAE, text_model=TEXT_MODEL)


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
