# The demo study: made-up text and captures, and tiny models. It is read only when you give no
# --configfile. README.md, beside this file, lists every key.
results: results
seed: 0

xlnet:
  preset: demo

motion:
  preset: demo
  evaluator:
    word_vectors:
      source: xlnet # This makes the DAG one chain. The other presets keep the evaluator apart.
