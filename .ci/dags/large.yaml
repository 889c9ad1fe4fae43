xlnet:
  preset: large
  corpus: {files: text.txt}
resources:
  xlnet: {accelerator: gpu, devices: 8}
