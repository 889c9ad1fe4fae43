# From raw captures to verified samples. The steps' modules are in `surefoot.steps.motion`.


rule demo_mocap:
    """Writes the demo's made-up captures."""
    input:
        after=prerequisites,
    output:
        stored("demo_mocap"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: True
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["*.bvh", "captions.tsv"],
    shell:
        "{params.python} -m surefoot.steps motion.demo_mocap {params.job}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule import_mocap:
    """Turns one shard of the takes in motion.dataset.sources into features."""
    input:
        demo=artifact("demo"),
        after=prerequisites,
    output:
        stored("import_mocap"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["frames.f32"],
    shell:
        "{params.python} -m surefoot.steps motion.import_mocap {params.job}"
        " --demo {input.demo:q} --writes {params.writes:q} > {log:q} 2>&1"


rule build_dataset:
    """Splits the clips, and writes them in HumanML3D's layout."""
    input:
        imported=artifact("imported"),
        splits=artifact("splits"),
        after=prerequisites,
    output:
        stored("build_dataset"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["train.txt", "val.txt", "test.txt", "Mean.npy", "Std.npy", "drawn_splits.json"],
    shell:
        "{params.python} -m surefoot.steps motion.dataset {params.job}"
        " --imported {input.imported:q} --splits {input.splits:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"


rule import_amass:
    """Cuts one shard of the takes in motion.dataset.humanml3d into the benchmark's clips."""
    input:
        after=prerequisites,
    output:
        stored("import_amass"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["frames.f32"],
    shell:
        "{params.python} -m surefoot.steps motion.import_amass {params.job}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule build_humanml3d:
    """Joins those clips with the official captions and splits."""
    input:
        imported=artifact("imported"),
        after=prerequisites,
    output:
        stored("build_humanml3d"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["train.txt", "val.txt", "test.txt", "Mean.npy", "Std.npy"],
    shell:
        "{params.python} -m surefoot.steps motion.humanml3d {params.job}"
        " --imported {input.imported:q} --writes {params.writes:q} > {log:q} 2>&1"


rule tag_captions:
    """Gives the captions the lemmas and parts of speech that GloVe's evaluators read."""
    input:
        dataset=artifact("dataset"),
        after=prerequisites,
    output:
        stored("tag_captions"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("tagger")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["tags.json"],
    shell:
        "{params.python} -m surefoot.steps motion.tag_captions {params.job}"
        " --dataset {input.dataset:q} --writes {params.writes:q} > {log:q} 2>&1"


rule verify_dataset:
    """Reads every clip and caption, and packs them for the trainers."""
    input:
        dataset=artifact("dataset"),
        tags=artifact("tags"),
        after=prerequisites,
    output:
        stored("verify_dataset"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: FEW_CAPTURES
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["frames.f32", "samples.json", "Mean.npy", "Std.npy"],
    shell:
        "{params.python} -m surefoot.steps motion.verify_dataset {params.job}"
        " --dataset {input.dataset:q} --tags {input.tags:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"
