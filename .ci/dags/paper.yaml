motion:
  preset: paper
  dataset: {path: HumanML3D}
  evaluator: {path: t2m, word_vectors: {path: glove}}
