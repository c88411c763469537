policies:
  - id: payments
    agent_id: ap_agent
    target_url_contains: https://erp.example.com/invoices
    allowed_origins: ["https://erp.example.com", "https://bank.example"]
    operations:
      - {name: pay, request: {method: POST, url: "https://erp.example.com/pay"}, parameters: [invoice, amount]}
    fields:
      - {name: lines, selector: td.amount, read: list}
      - {name: total, selector: "#total"}
      - {name: payee, selector: "#payee"}
      - {name: approved, selector: li.payee, read: list, url_contains: "https://bank.example/payees", remember: true, max_age: 15m}
    pre_conditions:
      - trigger: &click {click_text: [Pay]}
        assert: {expr: "sum(lines) == total", message: The lines do not add up to the total}
      - trigger: *click
        assert: {expr: "payee in remembered.approved", message: The bank does not list this payee}
      - trigger: {operation: pay}
        assert_field_equal: {left: request.form.amount, right: total}
      - trigger: {operation: pay}
        unique: {field: request.form.invoice}
    post_conditions:
      - trigger: *click
        require_page_text: {values: [Payment recorded]}
