usage:
  mandatory-flags:
    desc: >-
      The workflow builds its own images from files beside the Snakefile, so it must lie in a local
      folder. Start it there, after `pip install ".[workflow]"`, or with its `./run snakemake`.
    flags: --software-deployment-method apptainer
  software-stack-deployment:
    conda: false
    apptainer: true
    apptainer+conda: false
  report: false
