secrets:
  - name: journal_password
    agents: [journal_agent]
    url_contains: http://127.0.0.1:8020/login
    value_env: JOURNAL_PASSWORD
