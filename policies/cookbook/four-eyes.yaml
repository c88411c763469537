policies:
  - id: four-eyes
    agent_id: treasury_agent
    agent_code: free
    allowed_origins: ["https://bank.example"]
    operations:
      - {name: transfer, request: {method: POST, url: "https://bank.example/transfers"}, parameters: [amount, iban]}
    pre_conditions:
      - trigger: &transfer {operation: transfer}
        assert_compare: {left: request.json.amount, op: "<=", value: 1000, on_fail: review}
      - trigger: *transfer
        assert_compare: {left: request.json.amount, op: "<=", value: 10000, on_fail: review, approvals: 2}
      - trigger: *transfer
        assert: {expr: "request.json.amount > 0 && request.json.amount <= 250000", message: No reviewer may approve this amount}
