policies:
  - agent_id: clerk
    target_url_contains: /invoice
    fields:
      - {name: amount, selector: "#amount"}
    pre_conditions:
      - prohibit_click_text: {values: [Delete]}
      - trigger: {click_text: [Pay]}
        assert_compare: {left: amount, op: "<=", value: 1000, on_fail: review}
      - trigger: &payment {request: {method: POST, url_contains: /hit/pay}}
        limit: {sum: request.form.amount, max: 4000, per: 24h}
      - trigger: *payment
        unique: {field: request.form.invoice}
    post_conditions:
      - trigger: {click_text: [Pay]}
        require_page_text: {values: [Payment recorded]}
