version: 2
project_name: statelock

builds:
  - main: ./cmd/statelock
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # Go itself stamps the version, from the tag.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, CHANGELOG.md, CONTRIBUTING.md, SECURITY.md, docs, examples, policies, deploy, e2e/README.md]

checksum:
  name_template: checksums.txt
  extra_files: &clients
    - glob: build/clients/*

release:
  draft: true
  extra_files: *clients
