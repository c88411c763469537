policies:
  - id: spending
    agent_id: buyer_agent
    agent_code: free
    allowed_origins: ["https://shop.example"]
    operations:
      - {name: order, request: {method: POST, url: "https://shop.example/orders"}, parameters: [total]}
    pre_conditions:
      - trigger: &order {operation: order}
        assert_compare: {left: request.form.total, op: "<=", value: 500}
      - trigger: *order
        limit: {max: 3, per: session}
      - trigger: *order
        limit: {sum: request.form.total, max: 1000, per: 24h}
