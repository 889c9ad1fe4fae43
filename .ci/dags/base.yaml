xlnet:
  preset: base
  corpus: {files: text.txt}
