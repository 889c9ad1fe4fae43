# Pretraining XLNet, and its export.

XLNET_MODEL = public("xlnet/model")
XLNET_METRICS = plan.place("xlnet/metrics.json")
HUGGINGFACE = public("xlnet/huggingface")
LABELLED = private("labelled") if xlnet.finetune.table else []

XLNET_ALL, XLNET_REHEARSAL = (plan.devices("xlnet", takes) for takes in ("all", "rehearsal"))
start_of_recipe = {"start": [xlnet.model.hub, listing(start_files)]} if XLNET_START else {}
pretrain_recipe = recipe(
    1,
    study.seed,
    model=xlnet.model.shape,
    train=xlnet.train,
    **start_of_recipe,
)
export_recipe = recipe(1)
FINETUNINGS = {
    f"finetune_{arm}_{repeat}": recipe(
        2, study.seed, finetune=xlnet.finetune.of_training, arm=arm, repeat=repeat
    )
    for repeat in range(xlnet.finetune.repeats)
    for arm in ("pretrained", "baseline")
}
also_rehearsed = {}
if LABELLED:
    also_rehearsed.update(
        finetune=FINETUNINGS["finetune_pretrained_0"], finetunings=len(FINETUNINGS)
    )
xlnet_rehearsal = (
    plan.rehearsal("xlnet"),
    recipe(1, pretrain=pretrain_recipe, export=export_recipe, **also_rehearsed),
)


if xlnet.has_text:

    rule rehearse_xlnet:
        input:
            records=RECORDS,
            index=rules.verify_records.output.artifact,
            start=XLNET_START,
            tokenizer=TOKENIZER,
            labelled=LABELLED,
            after=XLNET.ready,
        output:
            artifact=xlnet_rehearsal[0],
        log:
            log_of("rehearse_xlnet"),
        priority: GATE
        container:
            XLNET_REHEARSAL.container
        threads: XLNET_REHEARSAL.threads
        resources:
            **XLNET_REHEARSAL.resources_of(),
        params:
            **XLNET_REHEARSAL.step("text.rehearse", xlnet_rehearsal[1], "rehearse_xlnet"),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule pretrain:
        input:
            records=RECORDS,
            index=rules.verify_records.output.artifact,
            start=XLNET_START,
            after=[XLNET.ready, *rehearsed(XLNET_MODEL, pretrain_recipe, *xlnet_rehearsal)],
        output:
            artifact=XLNET_MODEL,
            weights=XLNET_MODEL.with_name("model.safetensors"),
        log:
            log_of("pretrain"),
        container:
            XLNET_ALL.container
        threads: XLNET_ALL.threads
        resources:
            **XLNET_ALL.resources_of("pretrain"),
        params:
            **XLNET_ALL.step("text.pretrain", pretrain_recipe),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule fill_in:
        input:
            model=XLNET_MODEL,
            records=RECORDS,
            index=rules.verify_records.output.artifact,
            tokenizer=TOKENIZER,
            after=XLNET.ready,
        output:
            artifact=private("filled_in"),
        log:
            log_of("fill_in"),
        localrule: True
        container:
            XLNET.container
        params:
            **XLNET.step("text.fill_in", recipe(1)),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    REPORTED.update(fill_in=rules.fill_in.output.artifact)

else:

    rule convert:
        input:
            start=XLNET_START,
            tokenizer=TOKENIZER,
            after=XLNET.ready,
        output:
            artifact=XLNET_MODEL,
        log:
            log_of("convert"),
        container:
            XLNET.container
        resources:
            **XLNET.resources(gb=8),
        params:
            **XLNET.step("text.convert", pretrain_recipe),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


rule export:
    input:
        model=XLNET_MODEL,
        tokenizer=TOKENIZER,
        after=[XLNET.ready, *([plan.rehearsal("xlnet")] if xlnet.has_text else [])],
    output:
        artifact=private("export"),
        metrics=XLNET_METRICS,
        huggingface=[HUGGINGFACE] if xlnet.model.fits_transformers else [],
    log:
        log_of("export"),
    localrule: True
    container:
        XLNET.container
    params:
        **XLNET.step(
            "text.export", export_recipe, huggingface=HUGGINGFACE.parent, metrics=XLNET_METRICS
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(pretrain=XLNET_MODEL, export=rules.export.output.artifact)
TARGETS["xlnet"] = [XLNET_MODEL, *rules.export.output]
