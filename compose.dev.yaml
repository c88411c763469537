# The demo pages and example agents, with keys and passwords that are public. Never deploy this.
#   docker compose -f compose.yaml -f compose.dev.yaml --profile finance-agent run --rm finance-agent

x-example: &example
  build: {context: ., target: python}
  # The examples' policies name localhost, so all share the server's network.
  network_mode: service:statelock
  depends_on: {statelock: {condition: service_healthy}}
  volumes: ["./examples:/app/examples:ro"]
  healthcheck: {disable: true}

x-finance-key: &finance-key
  STATELOCK_URL: http://localhost:8010
  STATELOCK_API_KEY: slk_dev_finance_reconciliation_agent

services:
  statelock:
    build: {context: ., target: python}
    command: [statelock, --host, 0.0.0.0, --port, "8010"]
    ports: !override ["127.0.0.1:8010:8010"]
    healthcheck:
      test: [CMD, curl, -fs, "http://127.0.0.1:8010/readyz"]
      interval: 2s
    environment:
      STATELOCK_DEMO: "1"
      STATELOCK_DEBUG: "1"
      STATELOCK_EXTRA_POLICY_FILES: examples/portal/policy.yaml,examples/journal/policy.yaml,examples/journal/editors.yaml
      STATELOCK_RULE_MODULES: examples/journal/rules.py
      STATELOCK_SECRETS_FILE: dev/secrets.yaml
      STATELOCK_SAVED_SESSIONS_KEY_FILE: keys/saved-sessions.key
      PORTAL_PASSWORD: ledger & "quill" 1042
      PORTAL_TOTP_SEED: ONQW24DMMUWXG5DBORSWY33DNMWWIZLN
      JOURNAL_PASSWORD: galley-proof-7
    volumes:
      - ./deploy/dev:/app/auth:ro
      - ./deploy/dev:/app/dev:ro
      - ./examples:/app/examples:ro

  finance-agent:
    <<: *example
    profiles: [finance-agent]
    command: [python, examples/finance/agent.py, mismatch]
    environment: *finance-key

  finance-pass-agent:
    <<: *example
    profiles: [finance-pass-agent]
    command: [python, examples/finance/agent.py, match]
    environment: *finance-key

  rogue-agent:
    <<: *example
    profiles: [rogue-agent]
    command: [python, examples/rogue/agent.py]
    environment: *finance-key

  portal-agent:
    <<: *example
    profiles: [portal-agent]
    command: [python, examples/portal/dispatcher.py]
    environment: {STATELOCK_URL: "http://localhost:8010", STATELOCK_API_KEY: slk_dev_payables}

  journal:
    <<: *example
    profiles: [journal-agent]
    command: [python, examples/journal/journal.py]
    environment: {JOURNAL_PASSWORD: galley-proof-7}
    healthcheck:
      test: [CMD, curl, -s, "http://127.0.0.1:8020/"]
      interval: 1s

  journal-agent:
    <<: *example
    profiles: [journal-agent]
    command: [python, examples/journal/agent.py]
    environment: {STATELOCK_URL: "http://localhost:8010", STATELOCK_API_KEY: slk_dev_journal_agent}
    depends_on: {journal: {condition: service_healthy}}

  policy-studio:
    profiles: [policy-studio]
    build: {context: ., target: runtime}
    command: [statelock, studio, --host, 0.0.0.0]
    env_file: .env
    ports: ["127.0.0.1:8765:8765"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true", "seccomp=./deploy/seccomp.json"]
    healthcheck: {disable: true}

  statelock-tests:
    profiles: [test]
    build: {context: ., target: test}
    init: true

  ollama:
    profiles: [vlm]
    image: ollama/ollama
    volumes: ["models:/root/.ollama"]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 2s

  ollama-pull:
    profiles: [vlm]
    image: ollama/ollama
    command: [pull, "${DEMO_VLM_MODEL:-qwen2.5vl:3b}"]
    environment: {OLLAMA_HOST: "ollama:11434"}
    depends_on: {ollama: {condition: service_healthy}}

  perception-tests:
    profiles: [vlm]
    build: {context: ., target: runtime}
    command: [sh, /app/dev/perception.sh]
    environment:
      STATELOCK_PERCEPTION_MODEL: ollama_chat/${DEMO_VLM_MODEL:-qwen2.5vl:3b}
      STATELOCK_PERCEPTION_API_BASE: http://ollama:11434
      STATELOCK_PERCEPTION_TIMEOUT: "180"
      DEMO_VLM_CHECK_ANSWERS: ${DEMO_VLM_CHECK_ANSWERS:-false}
    volumes: ["./deploy/dev:/app/dev:ro"]
    security_opt: ["seccomp=./deploy/seccomp.json"]
    depends_on: {ollama: {condition: service_healthy}}
    healthcheck: {disable: true}

volumes:
  models:
