name: CI

on:
  push: {branches: [main]}
  pull_request:
  workflow_call:

permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Let Chromium's sandbox make user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - if: github.event_name != 'pull_request'
        run: scripts/test slow

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      COMPOSE_FILE: compose.yaml:compose.dev.yaml
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: cp .env.example .env
      - run: docker compose up --build --wait statelock
      - run: docker compose exec -T statelock statelock doctor
      - run: docker compose run --rm finance-agent | grep 'Blocked action'
      - run: docker compose run --rm finance-pass-agent | grep 'Reconciliation complete'
      - if: failure()
        run: docker compose logs
