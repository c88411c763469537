# A tag such as v0.1.0 makes a draft release, for a maintainer to publish.
name: Release

on:
  push: {tags: ["v*"]}

permissions: {contents: read}

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions: {contents: write}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: goreleaser/goreleaser-action@v6
        with: {version: "~> v2", install-only: true}
      - name: Try the archive, the wheel and the npm package outside the checkout
        run: scripts/test release
      - run: scripts/pack-clients
      - run: goreleaser release --clean
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
