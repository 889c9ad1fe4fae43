xlnet:
  corpus: {files: text.txt}
  finetune: {table: table.tsv}
motion:
  dataset: {sources: {path: mocap, captions: mocap/captions.tsv}}
