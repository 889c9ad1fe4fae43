# The names that users ask for. Each includes its verification.


rule prepare:
    input:
        target("prepare"),


rule tokenizer:
    input:
        target("tokenizer"),


rule records:
    input:
        target("records"),


rule xlnet:
    input:
        target("xlnet"),


rule encoder:
    input:
        target("encoder"),


rule motion_dataset:
    input:
        target("motion_dataset"),


rule motion_evaluator:
    input:
        target("motion_evaluator"),


rule motion:
    input:
        target("motion"),
