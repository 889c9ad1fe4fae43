# Pretraining XLNet, and its export.

XLNET_MODEL = public("xlnet/model")
XLNET_METRICS = plan.results / "xlnet" / "metrics.json"
HUGGINGFACE = public("xlnet/huggingface")
transformers_can_load = xlnet.model.n_head * xlnet.model.d_head == xlnet.model.d_model

pretrain_recipe = recipe(1, study.seed, model=xlnet.model, train=xlnet.train)
export_recipe = recipe(1)
xlnet_rehearsal = private("xlnet_rehearsal"), recipe(
    1, pretrain=pretrain_recipe, export=export_recipe
)


rule rehearse_xlnet:
    input:
        records=RECORDS,
        index=rules.verify_records.output.artifact,
        tokenizer=TOKENIZER,
        after=XLNET.ready,
    output:
        artifact=xlnet_rehearsal[0],
    log:
        log_of("rehearse_xlnet"),
    priority: GATE
    container:
        XLNET.container
    threads: plan.threads("xlnet")
    resources:
        gpu_turns=plan.gpu_turns("xlnet"),
    params:
        **XLNET.step("text.rehearse", xlnet_rehearsal[1], "rehearse_xlnet"),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule pretrain:
    input:
        records=RECORDS,
        index=rules.verify_records.output.artifact,
        after=[XLNET.ready, *rehearsed(XLNET_MODEL, pretrain_recipe, *xlnet_rehearsal)],
    output:
        artifact=XLNET_MODEL,
        weights=XLNET_MODEL.with_name("model.safetensors"),
    log:
        log_of("pretrain"),
    container:
        XLNET.container
    threads: plan.threads("xlnet")
    resources:
        gpu_turns=plan.gpu_turns("xlnet"),
    params:
        **XLNET.step("text.pretrain", pretrain_recipe),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule export:
    input:
        model=XLNET_MODEL,
        tokenizer=TOKENIZER,
        after=[XLNET.ready, rules.rehearse_xlnet.output.artifact],
    output:
        artifact=private("export"),
        metrics=XLNET_METRICS,
        huggingface=[HUGGINGFACE] if transformers_can_load else [],
    log:
        log_of("export"),
    container:
        XLNET.container
    params:
        **XLNET.step(
            "text.export", export_recipe, huggingface=HUGGINGFACE.parent, metrics=XLNET_METRICS
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(pretrain=XLNET_MODEL, export=rules.export.output.artifact)
TARGETS["xlnet"] = [*rules.pretrain.output, *rules.export.output]
