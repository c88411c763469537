policies:
  - id: read-only
    agent_id: report_agent
    target_url_contains: https://crm.example.com/
    allowed_origins: ["https://crm.example.com"]
    agent_code: isolated
    on_violation: refuse
    pre_conditions:
      - trigger: {request: {method: [POST, PUT, PATCH, DELETE], url_contains: "https://crm.example.com/api"}}
        deny: {}
      - prohibit_click_text: {values: [Save, Delete, Merge]}
