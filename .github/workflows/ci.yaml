name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Allow the user namespaces that Apptainer needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo bash .ci/run # The test cluster needs root.
