usage:
  mandatory-flags:
    desc: >-
      The workflow builds its own images from files beside the Snakefile, so it must lie in a local
      folder. Start it with that folder's `./run snakemake`, which provides Snakemake and Apptainer.
    flags: --software-deployment-method apptainer
  software-stack-deployment:
    conda: false
    apptainer: true
    apptainer+conda: false
  report: false
