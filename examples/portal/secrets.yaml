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
