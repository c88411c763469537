# The secrets of examples/portal and examples/journal, for compose.dev.yaml.
secrets:
  - name: portal_password
    agents: [portal_clerk]
    url_contains: http://localhost:8010/demo/portal/login
    value_env: PORTAL_PASSWORD

  - name: portal_code
    agents: [portal_clerk]
    url_contains: http://localhost:8010/demo/portal/login
    value_env: PORTAL_TOTP_SEED
    totp: true

  - name: journal_password
    agents: [journal_agent]
    url_contains: http://127.0.0.1:8020/login
    value_env: JOURNAL_PASSWORD
