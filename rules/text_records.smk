# From raw text to verified TFRecords. The steps' modules are in `surefoot.steps.text`.


rule demo_text:
    """Writes the demo's made-up text."""
    input:
        after=prerequisites,
    output:
        stored("demo_text"),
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
        writes=["stories.txt"],
    shell:
        "{params.python} -m surefoot.steps text.demo_text {params.job}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule corpus:
    """Reads a branch's corpus.files, and sets the held-out documents aside."""
    input:
        demo=artifact("demo"),
        after=prerequisites,
    output:
        stored("corpus"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["train-*.txt", "held_out.txt"],
    shell:
        "{params.python} -m surefoot.steps text.corpus {params.job}"
        " --demo {input.demo:q} --writes {params.writes:q} > {log:q} 2>&1"


rule make_tokenizer:
    """Trains a tokenizer, or checks that of xlnet.tokenizer.path or of a hub model."""
    input:
        corpus=artifact("corpus"),
        download=artifact("download"),
        after=prerequisites,
    output:
        stored("make_tokenizer"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT or BRINGS_TOKENIZER
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["spiece.model"],
    shell:
        "{params.python} -m surefoot.steps text.tokenizer {params.job}"
        " --corpus {input.corpus:q} --download {input.download:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"


rule encode:
    """Turns one shard of the corpus into ids."""
    input:
        corpus=artifact("corpus"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("encode"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
    shell:
        "{params.python} -m surefoot.steps text.encode {params.job}"
        " --corpus {input.corpus:q} --tokenizer {input.tokenizer:q} > {log:q} 2>&1"


rule write_records:
    """Writes one shard's TFRecords."""
    input:
        encoded=artifact("encoded"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("write_records"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
    shell:
        "{params.python} -m surefoot.steps text.write_records {params.job}"
        " --encoded {input.encoded:q} --tokenizer {input.tokenizer:q} > {log:q} 2>&1"


rule gather_records:
    """Puts the shards' files into one folder, laid out as the original's."""
    input:
        written=artifact("written"),
        corpus=artifact("corpus"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("gather_records"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["corpus_info.json", "tfrecords/record_info-train-*", "tfrecords/train-*.tfrecords"],
    shell:
        "{params.python} -m surefoot.steps text.gather_records {params.job}"
        " --written {input.written:q} --corpus {input.corpus:q} --tokenizer {input.tokenizer:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule verify_records:
    """Reads all records back with TensorFlow, and indexes them."""
    input:
        records=artifact("records"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("verify_records"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["offsets.npy", "targets.npy", "unigram_counts.npy"],
    shell:
        "{params.python} -m surefoot.steps text.verify_records {params.job}"
        " --records {input.records:q} --tokenizer {input.tokenizer:q} --writes {params.writes:q}"
        " > {log:q} 2>&1"
