policies:
  - id: read-only
    agent_id: report_agent
    target_url_contains: https://crm.example.com/
    allowed_origins: ["https://crm.example.com"]
    on_violation: refuse
    operations:
      - {name: sign_in, request: {method: POST, url: "https://crm.example.com/login"}, parameters: [user, password]}
    pre_conditions:
      - prohibit_click_text: {values: [Save, Delete, Merge]}
