# The last stage is the server. docs/deploy.md describes the others.
FROM golang:1.26-bookworm AS build
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -ldflags=-s -o /statelock ./cmd/statelock

FROM debian:bookworm-slim AS base
# libnss3-tools gives Chromium a private CA, procps is for `statelock load`, and tini reaps a browser's orphans.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates chromium-headless-shell curl fonts-liberation libnss3-tools procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home statelock \
    && install -d -o statelock -g statelock /app/artifacts /app/keys
COPY --from=build /statelock /usr/local/bin/statelock
COPY policies /app/policies
ENV STATELOCK_POLICY_FILE=/app/policies/default.yaml \
    STATELOCK_ARTIFACT_DIR=/app/artifacts \
    STATELOCK_SIGNING_KEY_FILE=/app/keys/signing.key \
    STATELOCK_CHROMIUM_SANDBOX=true \
    STATELOCK_CHROMIUM_POOL_SIZE=2
WORKDIR /app
USER 10001:10001
EXPOSE 8000
# The server speaks one scheme or the other. A certificate does not name this address.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["sh", "-c", "curl -fs --noproxy '*' http://127.0.0.1:8000/readyz || curl -fsk --noproxy '*' https://127.0.0.1:8000/readyz"]
ENTRYPOINT ["tini", "--"]
CMD ["statelock", "--host", "0.0.0.0", "--port", "8000"]

# With Python and the client, for custom rules and the example agents.
FROM base AS python
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/*
COPY sdk/python /opt/client
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/opt/client[rules]"
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001

# The checkout with its toolchains. scripts/test installs the rest.
FROM build AS test
COPY --from=node:22-bookworm-slim /usr/local /usr/local
CMD [".ci/run"]

FROM base AS runtime
