# From text to verified TFRecords.

TOKENIZER = public("xlnet/tokenizer")
RECORDS = next(iter(plan.brought["xlnet.records.path"]), public("xlnet/records"))
CORPUS = private("corpus")
text_mb = plan.megabytes["xlnet"]
shard_mb = text_mb / plan.shards("xlnet")
sample_mb = min(text_mb, xlnet.tokenizer.sample_mb)
records_recipe = recipe(1, records=xlnet.records)


rule demo_text:
    input:
        after=DATA.ready,
    output:
        artifact=private("demo_text"),
    log:
        log_of("demo_text"),
    priority: GATE
    localrule: True
    container:
        DATA.container
    params:
        **DATA.step("text.demo_text", recipe(1)),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule corpus:
    input:
        demo=rules.demo_text.output.artifact if xlnet.uses_demo_text else [],
        after=[DATA.ready, *plan.raw_files["xlnet"]],
    output:
        artifact=CORPUS,
    log:
        log_of("corpus"),
    priority: GATE
    localrule: plan.is_small("xlnet")
    container:
        DATA.container
    resources:
        **DATA.resources(10 + text_mb / 200, 2 + text_mb / 5000),
    params:
        **DATA.step(
            "text.corpus", recipe(1, corpus=xlnet.corpus, files=listing(plan.raw_files["xlnet"]))
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


rule make_tokenizer:
    input:
        corpus=CORPUS if xlnet.has_text and not xlnet.records.path else [],
        download=XLNET_START if xlnet.model.hub else [],
        after=[DATA.ready, *plan.brought["xlnet.tokenizer.path"]],
    output:
        artifact=TOKENIZER,
        model=TOKENIZER.with_name("spiece.model"),
    log:
        log_of("tokenizer"),
    priority: GATE
    localrule: plan.is_small("xlnet") or bool(xlnet.tokenizer.path or xlnet.model.hub)
    container:
        DATA.container
    resources:
        **DATA.resources(10 + sample_mb / 4 + text_mb / 2000, 2 + sample_mb / 25),
    params:
        **DATA.step(
            "text.tokenizer",
            recipe(
                1,
                tokenizer=xlnet.tokenizer,
                key="xlnet.tokenizer.vocab_size",
                exact=True,
                files=listing(plan.brought["xlnet.tokenizer.path"]),
            ),
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


if xlnet.has_text and not xlnet.records.path:

    rule encode:
        input:
            corpus=CORPUS,
            tokenizer=TOKENIZER,
            after=DATA.ready,
        output:
            artifact=private("xlnet_shards/encoded/{shard}_of_{shards}"),
        log:
            log_of("encode_{shard}_of_{shards}"),
        priority: GATE
        localrule: plan.is_small("xlnet")
        container:
            DATA.container
        resources:
            **DATA.resources(10 + shard_mb / 100),
        params:
            **DATA.step("text.encode", recipe(1, use_eod=xlnet.records.use_eod)),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule write_records:
        input:
            encoded=all_shards(rules.encode.output.artifact, "xlnet"),
            tokenizer=TOKENIZER,
            after=DATA.ready,
        output:
            artifact=private("xlnet_shards/written/{shard}_of_{shards}"),
        log:
            log_of("write_records_{shard}_of_{shards}"),
        priority: GATE
        localrule: plan.is_small("xlnet")
        container:
            DATA.container
        resources:
            **DATA.resources(10 + xlnet.records.num_passes * shard_mb / 200, 3),
        params:
            **DATA.step("text.write_records", records_recipe),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule gather_records:
        input:
            written=all_shards(rules.write_records.output.artifact, "xlnet"),
            corpus=CORPUS,
            tokenizer=TOKENIZER,
            after=DATA.ready,
        output:
            artifact=RECORDS,
            info=RECORDS.with_name("corpus_info.json"),
        log:
            log_of("gather_records"),
        priority: GATE
        localrule: plan.is_small("xlnet")
        container:
            DATA.container
        resources:
            **DATA.resources(10 + xlnet.records.num_passes * text_mb / 1000),
        params:
            **DATA.step("text.gather_records", records_recipe),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    REPORTED.update(corpus=CORPUS, records=RECORDS)


rule verify_records:
    input:
        records=RECORDS,
        tokenizer=TOKENIZER,
        after=[DATA.ready, *plan.brought["xlnet.records.path"]],
    output:
        artifact=private("record_index"),
    log:
        log_of("verify_records"),
    priority: GATE
    localrule: plan.is_small("xlnet")
    container:
        DATA.container
    resources:
        **DATA.resources(10 + xlnet.records.num_passes * text_mb / 200, 3),
    params:
        **DATA.step(
            "text.verify_records", recipe(1, files=listing(plan.brought["xlnet.records.path"]))
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(tokenizer=TOKENIZER)
TARGETS["tokenizer"] = rules.make_tokenizer.output
if xlnet.has_text:
    REPORTED.update(verify_records=rules.verify_records.output.artifact)
    TARGETS["records"] = [RECORDS, rules.verify_records.output.artifact]
