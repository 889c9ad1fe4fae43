name: CUDA image

on:
  push:
    branches: [main]
    paths: [envs/locks/**, containers/**]
  pull_request:
    paths: [envs/locks/**, containers/**]

permissions:
  contents: read

jobs:
  demo:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Allow the user namespaces that Apptainer needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make room for the image, in place of toolchains that it does not use
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: ./run test --slow -n0 tests/workflow/test_cuda_image.py
