# The names that users ask for. Each includes its verification.

PLANS = [lineage.plan for lineage in this_run.asked_for]


# With no output it always runs, and so does `onstart`, which provides what the cache has lost.
rule prepare:
    input:
        [runtime.ready for runtime in this_run.runtimes.values()],
        [str(path) for each in PLANS for path in each.downloads],
    log:
        plan.log("prepare"),
    localrule: True
    run:
        shell("echo 'Nothing after this needs the network.' | tee {log:q}")


rule tokenizer:
    input:
        target("tokenizer"),


rule records:
    input:
        target("records"),


rule xlnet:
    input:
        target("xlnet"),


rule motion_dataset:
    input:
        target("motion_dataset"),


rule motion_evaluator:
    input:
        target("motion_evaluator"),


rule motion:
    input:
        target("motion"),
