# From captures to a verified dataset.

DATASET = motion.dataset.path or public("motion/dataset")
SAMPLES = private("samples")
mocap_mb = plan.megabytes["motion"]
takes = listing(plan.raw_files["motion"])

if not motion.dataset.path:

    rule demo_mocap:
        input:
            after=DATA.ready,
        output:
            artifact=private("demo_mocap"),
        log:
            log_of("demo_mocap"),
        priority: GATE
        localrule: True
        container:
            DATA.container
        params:
            **DATA.step("motion.demo_mocap", recipe(1)),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule import_mocap:
        input:
            demo=rules.demo_mocap.output.artifact if motion.uses_demo_mocap else [],
            after=[DATA.ready, *plan.raw_files["motion"]],
        output:
            artifact=private("motion_shards/imported/{shard}_of_{shards}"),
        log:
            log_of("import_mocap_{shard}_of_{shards}"),
        priority: GATE
        localrule: plan.is_small("motion")
        container:
            DATA.container
        resources:
            **DATA.resources(10 + mocap_mb / plan.shards("motion") / 20),
        params:
            **DATA.step(
                "motion.import_mocap",
                recipe(
                    3,
                    dataset=motion.dataset.without("val_share", "test_share", "seed"),
                    files=takes,
                ),
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    rule build_dataset:
        input:
            imported=all_shards(rules.import_mocap.output.artifact, "motion"),
            after=DATA.ready,
        output:
            artifact=DATASET,
        log:
            log_of("dataset"),
        priority: GATE
        localrule: plan.is_small("motion")
        container:
            DATA.container
        resources:
            **DATA.resources(10 + mocap_mb / 200, 2 + mocap_mb / 1000),
        params:
            **DATA.step("motion.dataset", recipe(1, dataset=motion.dataset, files=takes)),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    REPORTED.update(dataset=DATASET)


if "tagger" in plan.runtimes:
    TAGGER = plan.runtimes["tagger"]

    rule tag_captions:
        input:
            dataset=Path(motion.dataset.path, "manifest.json") if motion.dataset.path else DATASET,
            after=TAGGER.ready,
        output:
            artifact=private("tags"),
        log:
            log_of("tag_captions"),
        priority: GATE
        localrule: plan.is_small("motion")
        container:
            TAGGER.container
        resources:
            **TAGGER.resources(),
        params:
            **TAGGER.step("motion.tag_captions", recipe(1)),
        shell:
            "{params.command} 2>&1 | tee {log:q}"


rule verify_dataset:
    input:
        dataset=[] if motion.dataset.path else DATASET,
        tags=private("tags") if "tagger" in plan.runtimes else [],
        after=[DATA.ready, *plan.brought["motion.dataset.path"]],
    output:
        artifact=SAMPLES,
    log:
        log_of("verify_dataset"),
    priority: GATE
    localrule: plan.is_small("motion")
    container:
        DATA.container
    resources:
        **DATA.resources(10 + mocap_mb / 200, 2 + mocap_mb / 1000),
    params:
        **DATA.step(
            "motion.verify_dataset",
            recipe(
                2,
                min_frames=motion.dataset.min_frames,
                tagged="tagger" in plan.runtimes,
                files=listing(plan.brought["motion.dataset.path"]),
            ),
            dataset=motion.dataset.path,
        ),
    shell:
        "{params.command} 2>&1 | tee {log:q}"


REPORTED.update(verify_dataset=SAMPLES)
TARGETS["motion_dataset"] = [SAMPLES] if motion.dataset.path else [DATASET, SAMPLES]
