"""The names that users ask for. Each includes its verification."""


# With no output it always runs, and so does `onstart`, which provides what the cache has lost.
rule prepare:
    input:
        [runtime.ready for runtime in plan.runtimes.values()],
        rules.download_gpt2.output if motion and motion.text_model.hub else [],
    log:
        log_of("prepare"),
    localrule: True
    run:
        shell("echo 'Nothing after this needs the network.' | tee {log:q}")


rule tokenizer:
    input:
        branch_outputs("xlnet", "make_tokenizer"),


rule records:
    input:
        branch_outputs("xlnet", "verify_records"),


rule xlnet:
    input:
        branch_outputs("xlnet", "pretrain", "export"),


rule motion_dataset:
    input:
        branch_outputs("motion", "verify_dataset"),


rule motion_evaluator:
    input:
        branch_outputs("motion", "verify_evaluator"),


rule motion:
    input:
        branch_outputs("motion", "evaluate"),
