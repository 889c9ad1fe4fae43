# The text branch. Its steps' inputs and settings stand in `surefoot.steps.text`.

xlnets = [given.study.xlnet for given in plan.contexts.values() if given.study.xlnet]
brings_tokenizers = all(xlnet.tokenizer.path or xlnet.model.hub for xlnet in xlnets)


# Writes the demo's made-up text.
use rule step as demo_text with:
    output:
        stored("demo_text"),
    priority: GATE
    localrule: True


# Reads the text, and sets the held-out documents aside.
use rule step as corpus with:
    output:
        stored("corpus"),
    priority: GATE
    localrule: SMALL_TEXT


# Trains a tokenizer, or checks the one that the study brings.
use rule step as make_tokenizer with:
    output:
        stored("make_tokenizer"),
    priority: GATE
    localrule: SMALL_TEXT or brings_tokenizers


# Turns one shard of the corpus into ids.
use rule step as encode with:
    output:
        stored("encode"),
    priority: GATE
    localrule: SMALL_TEXT


# Writes one shard's TFRecords.
use rule step as write_records with:
    output:
        stored("write_records"),
    priority: GATE
    localrule: SMALL_TEXT


# Puts the shards' files into one folder, laid out as the original's.
use rule step as gather_records with:
    output:
        stored("gather_records"),
    priority: GATE
    localrule: SMALL_TEXT


# Reads all records back with TensorFlow, and indexes them.
use rule step as verify_records with:
    output:
        stored("verify_records"),
    priority: GATE
    localrule: SMALL_TEXT


# Turns a TensorFlow checkpoint of the original into safetensors.
use rule step as read_checkpoint with:
    output:
        stored("read_checkpoint"),
    priority: GATE


# Reads the fine-tuning table, and splits it.
use rule step as read_labels with:
    output:
        stored("read_labels"),
    priority: GATE
    localrule: True


# Finds the test rows that are in the corpus, and stops the run if too few others remain.
use rule step as find_seen_rows with:
    output:
        stored("find_seen_rows"),
    priority: GATE
    localrule: SMALL_TEXT


# Runs pretraining, the export and fine-tuning for a few steps.
use rule step as rehearse_xlnet with:
    output:
        stored("rehearse_xlnet"),
    priority: GATE


# Pretrains XLNet.
use rule step as pretrain with:
    output:
        stored("pretrain"),
    priority: EARLY


# Stores a brought XLNet as ours, in a study without text.
use rule step as convert with:
    output:
        stored("convert"),


# Lets the model fill in held-out text, for the report.
use rule step as fill_in with:
    output:
        stored("fill_in"),
    localrule: True


# Writes the metrics, and the folder that transformers loads.
use rule step as export with:
    output:
        stored("export"),
    localrule: True


# Fits TF-IDF with logistic regression, the cheap baseline of a classification.
use rule step as fit_linear with:
    output:
        stored("fit_linear"),


# Fine-tunes the pretrained model, or its baseline, at each pair of rates, and keeps the best.
use rule step as choose_rates with:
    output:
        stored("choose_rates"),


# Fine-tunes it again at those rates, with another seed.
use rule step as finetune with:
    output:
        stored("finetune"),


# Scores the fine-tuned models against their baselines, and exports the best.
use rule step as judge with:
    output:
        stored("judge"),
    localrule: True
