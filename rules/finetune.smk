# Fine-tuning the pretrained model and its baseline on the user's table.

FINETUNE_METRICS = plan.place("xlnet/finetune") / "metrics.json"
XLNET_ONE = plan.devices("xlnet", "one", jobs=len(FINETUNINGS))
# With no step of our own, the starting checkpoint is the pretrained model itself.
baseline_start = XLNET_START if xlnet.train.steps else []
CLASSIFIERS = {name: private(name) for name in FINETUNINGS}


rule read_labels:
    input:
        table=xlnet.finetune.table,
        after=DATA.ready,
    output:
        artifact=LABELLED,
    log:
        log_of("read_labels"),
    priority: GATE
    localrule: True
    container:
        DATA.container
    params:
        **DATA.step(
            "text.read_labels",
            recipe(1, table=xlnet.finetune.of_table, files=listing(plan.tables)),
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


for name, wanted in FINETUNINGS.items():

    rule:
        name:
            name
        input:
            model=XLNET_MODEL,
            tokenizer=TOKENIZER,
            labelled=LABELLED,
            start=baseline_start if wanted.settings["arm"] == "baseline" else [],
            after=XLNET.ready,
        output:
            artifact=CLASSIFIERS[name],
        log:
            log_of(name),
        container:
            XLNET_ONE.container
        threads: XLNET_ONE.threads
        resources:
            **XLNET_ONE.resources_of("finetune"),
        params:
            **XLNET_ONE.step("text.finetune", wanted, name),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


rule judge:
    input:
        runs=list(CLASSIFIERS.values()),
        model=XLNET_MODEL,
        tokenizer=TOKENIZER,
        labelled=LABELLED,
        after=XLNET.ready,
    output:
        artifact=private("verdict"),
        metrics=[FINETUNE_METRICS.with_suffix(suffix) for suffix in SUFFIXES],
    log:
        log_of("judge"),
    localrule: True
    container:
        XLNET.container
    params:
        **XLNET.step(
            "text.judge",
            recipe(
                1,
                repeats=xlnet.finetune.repeats,
                baseline="the starting checkpoint" if baseline_start else "random weights",
            ),
            metrics=FINETUNE_METRICS,
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(CLASSIFIERS, read_labels=LABELLED, judge=rules.judge.output.artifact)
TARGETS["xlnet"] += rules.judge.output
