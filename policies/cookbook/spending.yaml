policies:
  - id: spending
    agent_id: buyer_agent
    allowed_origins: ["https://shop.example"]
    pre_conditions:
      - trigger: &order {request: {method: POST, url_contains: "https://shop.example/orders"}}
        assert_compare: {left: request.form.total, op: "<=", value: 500}
      - trigger: *order
        limit: {max: 3, per: session}
      - trigger: *order
        limit: {sum: request.form.total, max: 1000, per: 24h}
