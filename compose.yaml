# The server, on this machine's port 8010. It needs .env and auth/keys.yaml: see docs/deploy.md.
name: statelock

services:
  statelock:
    build: {context: ., target: runtime}
    env_file: .env
    environment:
      STATELOCK_ARTIFACT_DIR: /app/artifacts
      STATELOCK_AUTH_KEYS_FILE: /app/auth/keys.yaml
    ports: ["127.0.0.1:8010:8000"]
    volumes:
      - ./policies:/app/policies:ro
      - ${EVIDENCE_DIR:-evidence}:/app/artifacts
      - keys:/app/keys
      # A folder, since a mounted file stays as it was when an editor replaces it.
      - type: bind
        source: ${AUTH_DIR:-./auth}
        target: /app/auth
        read_only: true
        bind: {create_host_path: false}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true", "seccomp=./deploy/seccomp.json"]
    # STATELOCK_DRAIN_TIMEOUT, and time to close the evidence.
    stop_grace_period: 40s
    restart: unless-stopped

volumes:
  evidence:
  # The signing key, and that of saved sessions.
  keys:
