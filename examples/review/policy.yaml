policies:
  - id: pay-invoices
    agent_id: ap_agent
    target_url_contains: http://127.0.0.1:8020/invoice
    fields:
      - {name: order_total, url_contains: "http://127.0.0.1:8020/order", selector: "#total", remember: true, max_age: 30m}
      - {name: invoice_number, selector: "#number"}
      - {name: supplier, selector: "#supplier"}
      - {name: invoice_amount, selector: "#amount"}
    pre_conditions:
      # A person decides on a large invoice, and on one that differs from its order.
      - trigger: {click_text: [Pay]}
        assert_compare: {left: invoice_amount, op: "<=", value: 10000, on_fail: review}
      - trigger: {click_text: [Pay]}
        assert_field_equal: {left: invoice_amount, right: remembered.order_total, on_fail: review}
      # Whatever a reviewer says, no invoice is paid twice, and a day's payments have a ceiling.
      - trigger: {request: {method: POST, url_contains: /pay}}
        unique: {field: request.form.invoice}
      - trigger: {request: {method: POST, url_contains: /pay}}
        limit: {sum: request.form.amount, max: 100000, per: 24h}
    post_conditions:
      - trigger: {click_text: [Pay]}
        require_page_text: {values: [Payment sent]}
