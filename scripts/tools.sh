# shellcheck shell=bash
# Sourced by the other scripts. Each need_* function installs one tool unless it
# is already there. Whatever is not a system package goes in .tools/.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=$PWD/.tools
GITEA_VERSION=1.25.5
GOLANGCI_LINT_VERSION=2.12.2
GORELEASER_VERSION=2.11.2
MINIO_VERSION=2025.01.20.14.49.07
MINIO_TAG=RELEASE.2025-01-20T14-49-07Z
TORCHWOOD_VERSION=0.6.1
export PATH=$TOOLS/go/bin:$PATH
# One setting for the linter and the build, so that they share compiled packages.
export CGO_ENABLED=0
mkdir -p "$TOOLS/bin"

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "run this as root, then try again: $*"
  fi
}

# install_package WHAT "DEBIAN PACKAGES" "HOMEBREW ARGUMENTS" [ADVICE]
# shellcheck disable=SC2086 # The lists are split into words on purpose.
install_package() {
  local advice="Install $1 yourself, then run this again.${4:+ $4}"
  say "Installing $1"
  if have apt-get; then
    as_root apt-get update -qq || say "The package lists could not all be refreshed"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $2 >&2 ||
      die "apt-get could not install $2. $advice"
  elif [ "$(uname -s)" = Darwin ] && have brew; then
    brew install $3 >&2 || die "Homebrew could not install $1. $advice"
  else
    die "this system has neither apt-get nor Homebrew. $advice"
  fi
}

# Prints the path of an installed browser, or fails. The headless shell comes
# first because it starts about three times as fast.
find_chromium() {
  local name path
  for name in "${STATELOCK_CHROMIUM_PATH:-}" chromium-headless-shell chrome-headless-shell \
    chromium chromium-browser google-chrome-stable google-chrome \
    "/Applications/Chromium.app/Contents/MacOS/Chromium" \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    if path=$(command -v "$name"); then
      echo "$path"
      return
    fi
  done
  return 1
}

need_chromium() {
  if [ -n "${STATELOCK_CHROMIUM_PATH:-}" ] && ! have "$STATELOCK_CHROMIUM_PATH"; then
    die "STATELOCK_CHROMIUM_PATH is $STATELOCK_CHROMIUM_PATH, which is not a program"
  fi
  find_chromium >/dev/null ||
    install_package Chromium "chromium-headless-shell fonts-liberation" "--cask google-chrome" \
      "Ubuntu has no chromium-headless-shell package: install Google Chrome there, or set STATELOCK_CHROMIUM_PATH to any Chromium program."
  STATELOCK_CHROMIUM_PATH=$(find_chromium) || die "no Chromium found; set STATELOCK_CHROMIUM_PATH to one"
  export STATELOCK_CHROMIUM_PATH
}

need_full_chromium() {
  have "${FULL_CHROMIUM:-chromium}" ||
    install_package "full Chromium" chromium "--cask chromium" "Or set FULL_CHROMIUM to Chromium or Chrome."
}

need_chromedriver() { have chromedriver || install_package chromedriver chromium-driver "--cask chromedriver"; }

go_is_at_least() {
  local found
  found=$(cd / && GOTOOLCHAIN=local go version 2>/dev/null | sed -n 's/^go version go\([0-9.]*\).*/\1/p') || return 1
  [ "$(printf '%s\n' "$1" "$found" | sort -V | head -n 1)" = "$1" ]
}

# Go releases are published as modules, checked against Go's checksum database.
# Fetching one by hand also works with a Go too old to switch toolchains itself,
# such as Debian 12's.
fetch_go() {
  local module staging=$TOOLS/go.partial
  say "Fetching Go $1"
  module=golang.org/toolchain@v0.0.1-go$1.$(cd / && go env GOHOSTOS)-$(cd / && go env GOHOSTARCH)
  rm -rf "$staging"
  (cd / && GOFLAGS=-modcacherw GOMODCACHE=$staging go mod download "$module") ||
    die "could not fetch Go $1. Install it yourself, then run this again."
  # A module's archive can hold neither file modes nor nested go.mod files.
  chmod -R u+w "$staging/$module"
  chmod -R +x "$staging/$module/bin" "$staging/$module/pkg/tool"
  find "$staging/$module" -name _go.mod -execdir cp _go.mod go.mod \;
  rm -rf "$TOOLS/go"
  mv "$staging/$module" "$TOOLS/go"
  rm -rf "$staging"
  hash -r
}

need_go() {
  local wanted
  wanted=$(sed -n 's/^go //p' go.mod)
  have go || install_package Go "golang-go ca-certificates" go
  go_is_at_least "$wanted" || fetch_go "$wanted"
}

need_golangci_lint() {
  need_go
  local stamp=$TOOLS/golangci-lint-$GOLANGCI_LINT_VERSION.installed
  [ -x "$TOOLS/bin/golangci-lint" ] && [ -e "$stamp" ] && return
  say "Installing golangci-lint $GOLANGCI_LINT_VERSION"
  rm -rf "$TOOLS/bin/golangci-lint" "$TOOLS"/golangci-lint-*.installed "$TOOLS/conda"
  # conda-forge's build takes seconds to install; compiling takes minutes.
  if have micromamba &&
    micromamba create -q -y -p "$TOOLS/conda" -c conda-forge --no-deps "golangci-lint=$GOLANGCI_LINT_VERSION" >&2; then
    cp "$TOOLS/conda/bin/golangci-lint" "$TOOLS/bin/"
    rm -rf "$TOOLS/conda"
  else
    GOBIN=$TOOLS/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT_VERSION"
  fi
  touch "$stamp"
}

need_goreleaser() {
  need_go
  export PATH=$PATH:$TOOLS/goreleaser/bin
  have goreleaser && return
  say "Installing GoReleaser"
  { have micromamba && micromamba create -q -y -p "$TOOLS/goreleaser" -c conda-forge --no-deps "goreleaser=$GORELEASER_VERSION" >&2; } ||
    GOBIN=$TOOLS/goreleaser/bin go install "github.com/goreleaser/goreleaser/v2@v$GORELEASER_VERSION"
}

# The S3 server that the sink is tested against.
need_minio() {
  [ -x "$TOOLS/bin/minio" ] && return
  say "Installing MinIO"
  if have micromamba &&
    micromamba create -q -y -p "$TOOLS/conda-minio" -c conda-forge --no-deps "minio-server=$MINIO_VERSION" >&2; then
    cp "$TOOLS/conda-minio/bin/minio" "$TOOLS/bin/"
    rm -rf "$TOOLS/conda-minio"
  else
    need_go
    GOBIN=$TOOLS/bin go install "github.com/minio/minio@$MINIO_TAG"
  fi
}

# need_venv NAME REQUIREMENTS keeps .tools/NAME in step with a requirements file.
need_venv() {
  local venv=$TOOLS/$1
  cmp -s "$2" "$venv/installed.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || install_package Python "python3 python3-venv ca-certificates" python
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || die "Python 3.10 or later is needed; python3 is $(python3 -V)"
  say "Installing $2 in .tools/$1"
  python3 -m venv "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$2" >&2
  cp "$2" "$venv/installed.txt"
}

# Debian keeps the server's programs off the PATH, and Homebrew those of each version.
need_postgres() {
  local bin
  have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_package PostgreSQL postgresql postgresql@17
  have initdb || ! have brew || { bin=$(brew --prefix postgresql@17) && export PATH=$bin/bin:$PATH; }
}

# Only the pages are used, so the package's own requirements are left out.
need_miniwob() {
  [ -d "$TOOLS/miniwob" ] || "$TOOLS/venv/bin/pip" install -q --no-deps --target "$TOOLS/miniwob" miniwob==1.1.0 >&2
}

need_dokuwiki() { [ -d /usr/share/dokuwiki ] || install_package DokuWiki "dokuwiki php-cli php-cgi" dokuwiki; }

# The servers whose parsers are compared with Statelock's. The test finds their libraries where Debian puts them.
need_parsers() {
  local packages="php-cli php-symfony-http-foundation ruby ruby-actionpack ruby-webrick node-express node-busboy python3-django"
  have apt-get || { say "e2e/parsers will fail: it needs the Debian packages $packages" && return; }
  # shellcheck disable=SC2086 # The list is split into words on purpose.
  dpkg -s $packages >/dev/null 2>&1 || install_package "PHP, Rails, Express and Django" "$packages" ""
}

need_gitea() {
  [ -x "$TOOLS/gitea/bin/gitea" ] && return
  local conda
  conda=$(command -v micromamba || command -v conda) || die "Gitea comes from conda-forge. Install micromamba, then run this again."
  say "Installing Gitea $GITEA_VERSION"
  "$conda" create -q -y -p "$TOOLS/gitea" --override-channels -c conda-forge --no-deps "gitea=$GITEA_VERSION" >&2
}

need_tryton() {
  have apt-get || die "the Tryton test needs Debian's packages"
  { [ -d /usr/share/tryton-sao ] && [ -d /usr/lib/python3/dist-packages/trytond/modules/party ]; } ||
    install_package Tryton "tryton-server tryton-sao tryton-modules-party" ""
}

need_redmine() {
  have apt-get || die "the Redmine test needs Debian's packages"
  dpkg -s redmine redmine-sqlite ruby-webrick >/dev/null 2>&1 || install_package Redmine "redmine redmine-sqlite ruby-webrick" ""
}

# WordPress's own packages are only unpacked, since installing them starts a web server.
need_wordpress() {
  have apt-get || die "the WordPress test needs Debian's packages"
  export PATH=$PATH:/usr/sbin
  local packages="php-cli php-mysql php-gd php-xml mariadb-server-core mariadb-client-core" staging=$TOOLS/wordpress.partial file
  # shellcheck disable=SC2086 # The list is split into words on purpose.
  dpkg -s $packages >/dev/null 2>&1 || install_package "PHP and MariaDB" "$packages" ""
  [ -d "$TOOLS/wordpress" ] && return
  say "Unpacking WordPress"
  rm -rf "$staging" && mkdir "$staging"
  (cd "$staging" && apt-get download -qq wordpress wordpress-theme-twentytwentythree libjs-cropper libjs-underscore php-getid3 >&2) ||
    die "apt-get could not fetch WordPress. Run apt-get update, then try again."
  for file in "$staging"/*.deb; do dpkg -x "$file" "$staging" && rm "$file"; done
  mv "$staging" "$TOOLS/wordpress"
}

# Only on Linux does Chromium take a private CA from an NSS database.
need_certutil() { have certutil || [ "$(uname -s)" = Darwin ] || install_package certutil libnss3-tools nss; }

# Debian keeps it in /usr/sbin.
need_haproxy() {
  export PATH=$PATH:/usr/sbin
  have haproxy || install_package HAProxy haproxy haproxy
}

need_pgbouncer() {
  export PATH=$PATH:/usr/sbin
  have pgbouncer || install_package PgBouncer pgbouncer pgbouncer
}

# Another maker's witness. It keeps its key in ssh-agent.
need_litewitness() {
  have ssh-agent || install_package OpenSSH openssh-client openssh
  [ -x "$TOOLS/bin/litewitness" ] && [ -x "$TOOLS/bin/witnessctl" ] && return
  need_go
  say "Installing litewitness $TORCHWOOD_VERSION"
  GOBIN=$TOOLS/bin go install "filippo.io/torchwood/cmd/"{litewitness,witnessctl}"@v$TORCHWOOD_VERSION"
}

# The race detector needs cgo, which the product does not.
need_cc() { have cc || install_package "a C compiler" "gcc libc6-dev" gcc; }

need_ps() { have ps || install_package ps procps procps; }

need_python() { need_venv venv scripts/requirements.txt; }

need_node() {
  have npm || install_package Node.js "nodejs npm ca-certificates" node
  cmp -s package-lock.json node_modules/.installed.json && return
  say "Installing the npm packages"
  npm ci --no-audit --no-fund --loglevel=error >&2
  cp package-lock.json node_modules/.installed.json
}

# The large npm packages that the slow tests drive. Their install scripts would fetch browsers.
need_node_clients() {
  need_node
  local folder=e2e/matrix/packages
  cmp -s $folder/package-lock.json $folder/node_modules/.installed.json && return
  say "Installing Stagehand, the MCP servers and agent-browser"
  (cd $folder && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
  cp $folder/package-lock.json $folder/node_modules/.installed.json
}

# Builds ./statelock, and names it to the tests and the benchmark.
build() {
  need_go
  say "Building ./statelock"
  go build -o statelock ./cmd/statelock
  export STATELOCK_BINARY=$PWD/statelock
}
