motion:
  preset: small
  dataset: {sources: {path: mocap, captions: mocap/captions.tsv}}
