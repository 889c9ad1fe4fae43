name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  dag:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: .ci/check-dags

  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    env:
      COPY: /srv/surefoot
    steps:
      - uses: actions/checkout@v4
      - name: Allow the user namespaces that Apptainer needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The test cluster needs root. Within a user namespace, root cannot enter the runner's home.
      - run: sudo cp --recursive . "$COPY"
      - run: sudo --set-home bash "$COPY/.ci/run"
