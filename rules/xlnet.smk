# From the records to a pretrained, exported XLNet. The steps' modules are in `surefoot.steps.text`.


rule read_checkpoint:
    """Turns the TensorFlow checkpoint in xlnet.model.path into safetensors."""
    input:
        after=prerequisites,
    output:
        stored("read_checkpoint"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json"],
    shell:
        "{params.python} -m surefoot.steps text.read_checkpoint {params.job}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule rehearse_xlnet:
    """Runs pretraining, the export and fine-tuning for a few steps."""
    input:
        read=all_artifacts,
        after=prerequisites,
    output:
        stored("rehearse_xlnet"),
    log:
        JOB_LOG,
    priority: GATE
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        steps=rehearsed_steps,
    shell:
        "{params.python} -m surefoot.steps rehearse {params.job}"
        " --steps {params.steps:q} > {log:q} 2>&1"


rule pretrain:
    """Pretrains XLNet on the verified records."""
    input:
        records=artifact("records"),
        index=artifact("index"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("pretrain"),
    log:
        JOB_LOG,
    priority: EARLY
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json", "history.json"],
    shell:
        "{params.python} -m surefoot.steps text.pretrain {params.job}"
        " --records {input.records:q} --index {input.index:q} --start {input.start:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule score_start:
    """Scores the starting model on the held-out text, as the baseline of further pretraining."""
    input:
        records=artifact("records"),
        index=artifact("index"),
        start=artifact("start"),
        after=prerequisites,
    output:
        stored("score_start"),
    log:
        JOB_LOG,
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
    shell:
        "{params.python} -m surefoot.steps text.score_start {params.job}"
        " --records {input.records:q} --index {input.index:q} --start {input.start:q}"
        " > {log:q} 2>&1"


rule convert:
    """Stores a brought XLNet as ours, in a study without text."""
    input:
        start=artifact("start"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("convert"),
    log:
        JOB_LOG,
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["model.safetensors", "config.json"],
    shell:
        "{params.python} -m surefoot.steps text.convert {params.job}"
        " --start {input.start:q} --tokenizer {input.tokenizer:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"


rule fill_in:
    """Lets the model fill in held-out text, which its manifest keeps for the report."""
    input:
        model=artifact("model"),
        records=artifact("records"),
        index=artifact("index"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("fill_in"),
    log:
        JOB_LOG,
    localrule: True
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
    shell:
        "{params.python} -m surefoot.steps text.fill_in {params.job}"
        " --model {input.model:q} --records {input.records:q} --index {input.index:q}"
        " --tokenizer {input.tokenizer:q} > {log:q} 2>&1"


rule export:
    """Writes the metrics and, if the model's shape allows, the folder that transformers loads."""
    input:
        model=artifact("model"),
        tokenizer=artifact("tokenizer"),
        start_score=artifact("start_score"),
        after=prerequisites,
    output:
        stored("export"),
    log:
        JOB_LOG,
    localrule: True
    container:
        image("xlnet")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["metrics.json"],
    shell:
        "{params.python} -m surefoot.steps text.export {params.job}"
        " --model {input.model:q} --tokenizer {input.tokenizer:q}"
        " --start-score {input.start_score:q} --writes {params.writes:q} > {log:q} 2>&1"
