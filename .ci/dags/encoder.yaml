encoder:
  model: {path: encoder}
  corpus: {files: [text.txt]}
  finetune: {table: table.tsv}
  minimal_pairs: {table: table.tsv}
