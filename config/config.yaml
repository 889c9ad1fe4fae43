# The study that runs when you give no --configfile. As it stands it is the demo: made-up text and
# captures, and tiny models. For your own data, remove `preset: demo` and fill in the commented settings.
# Leave out `xlnet` or `motion`, and that branch does not run. Every setting is in config/README.md
# (in a study: .surefoot/config/README.md), and `./run snakemake --dry-run` lists any mistakes.
results: results # Relative paths start at the working directory.
seed: 0

xlnet:
  preset: demo # demo, small (the default), base or large
  # corpus: {files: [text/]} # a sentence a line, and a blank line between documents
  # recipe: original # the paper's optimiser and schedule, in place of `fast`
  # train: {steps: 2000}
  # finetune: {table: labelled.tsv} # columns text and label: did pretraining help?

motion:
  preset: demo # demo, language (the default), small or paper
  # dataset: {sources: [{path: mocap/, captions: mocap/captions.tsv}]} # BVH; columns id and caption
  evaluator: # Remove this with `preset: demo`, and the default's pretrained evaluator is used.
    word_vectors:
      source: xlnet # This makes the DAG one chain.

# resources: {xlnet: {devices: 1, nodes: 1}} # GPUs a node, or CPU processes where there is no GPU
# seeds: [0, 1]
# variants: {usual: {}, slower: {xlnet.train.learning_rate: 0.0005}}
