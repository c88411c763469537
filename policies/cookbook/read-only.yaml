policies:
  - id: read-only
    agent_id: report_agent
    agent_code: free
    allowed_origins: ["https://crm.example.com"]
    on_violation: refuse
    operations:
      - {name: sign_in, request: {method: POST, url: "https://crm.example.com/login"}, parameters: [user, password]}
