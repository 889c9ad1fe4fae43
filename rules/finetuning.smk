# From a labelled table to a verdict on pretraining. The steps' modules are in `surefoot.steps.text`.


rule read_labels:
    """Reads the fine-tuning tables, and makes the splits that they do not give."""
    input:
        table=artifact("table"),
        val_table=artifact("val_table"),
        test_table=artifact("test_table"),
        after=prerequisites,
    output:
        stored("read_labels"),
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
        writes=["labelled.json"],
    shell:
        "{params.python} -m surefoot.steps text.read_labels {params.job}"
        " --table {input.table:q} --val-table {input.val_table:q}"
        " --test-table {input.test_table:q} --writes {params.writes:q} > {log:q} 2>&1"


rule find_seen_rows:
    """Finds the test rows that some training sees, and stops the run if too few others remain."""
    input:
        labelled=artifact("labelled"),
        corpus=artifact("corpus"),
        start=artifact("start"),
        tokenizer=artifact("tokenizer"),
        after=prerequisites,
    output:
        stored("find_seen_rows"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: SMALL_TEXT
    container:
        image()
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["seen_rows.json", "seen_validation_rows.json"],
    shell:
        "{params.python} -m surefoot.steps text.find_seen_rows {params.job}"
        " --labelled {input.labelled:q} --corpus {input.corpus:q} --start {input.start:q}"
        " --tokenizer {input.tokenizer:q} --writes {params.writes:q} > {log:q} 2>&1"


rule fit_linear:
    """Fits TF-IDF with logistic regression, the cheap baseline of a classification."""
    input:
        labelled=artifact("labelled"),
        after=prerequisites,
    output:
        stored("fit_linear"),
    log:
        JOB_LOG,
    container:
        image()
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["predictions.json"],
    shell:
        "{params.python} -m surefoot.steps text.fit_linear {params.job}"
        " --labelled {input.labelled:q} --writes {params.writes:q} > {log:q} 2>&1"


rule finetune:
    """Fine-tunes the pretrained model or its baseline, at the rates that `first` has chosen."""
    input:
        model=artifact("model"),
        tokenizer=artifact("tokenizer"),
        labelled=artifact("labelled"),
        start=artifact("start"),
        first=artifact("first"),
        seen=artifact("seen"),
        after=prerequisites,
    output:
        stored("finetune"),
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
        writes=["model.safetensors", "predictions.json", "probabilities.json"],
    shell:
        "{params.python} -m surefoot.steps text.finetune {params.job}"
        " --model {input.model:q} --tokenizer {input.tokenizer:q} --labelled {input.labelled:q}"
        " --start {input.start:q} --first {input.first:q} --seen {input.seen:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


# The first repeat of each tries every pair of rates, and keeps the best.
use rule finetune as choose_rates with:
    output:
        stored("choose_rates"),


rule judge:
    """Scores the fine-tuned models against their baselines, and exports the best."""
    input:
        model=artifact("model"),
        tokenizer=artifact("tokenizer"),
        labelled=artifact("labelled"),
        runs=artifact("runs"),
        seen=artifact("seen"),
        linear=artifact("linear"),
        after=prerequisites,
    output:
        stored("judge"),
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
        writes=["metrics.json", "metrics.csv", "metrics.tex", "predictions.csv"],
    shell:
        "{params.python} -m surefoot.steps text.judge {params.job}"
        " --model {input.model:q} --tokenizer {input.tokenizer:q} --labelled {input.labelled:q}"
        " --runs {input.runs:q} --seen {input.seen:q} --linear {input.linear:q}"
        " --writes {params.writes:q} > {log:q} 2>&1"


rule gather_verdicts:
    """Sets the verdicts on a list of tasks in one table."""
    input:
        verdicts=artifact("verdicts"),
        after=prerequisites,
    output:
        stored("gather_verdicts"),
    log:
        JOB_LOG,
    localrule: True
    container:
        image("data")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["metrics.json", "metrics.csv", "metrics.tex"],
    shell:
        "{params.python} -m surefoot.steps text.gather_verdicts {params.job}"
        " --verdicts {input.verdicts:q} --writes {params.writes:q} > {log:q} 2>&1"
