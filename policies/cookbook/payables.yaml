policies:
  - id: payables
    agent_id: payables_agent
    agent_code: free
    allowed_origins: ["https://erp.example.com", "https://bank.example"]
    task: [invoice]
    operations:
      - {name: pay, request: {method: POST, url: "https://erp.example.com/invoices/{invoice:int}/pay"}, parameters: [csrf_token, amount]}
    fields:
      - {name: deposit, response: {url: "https://bank.example/api/deposits/{invoice:int}"}, json: amount, by: invoice}
    pre_conditions:
      - trigger: &pay {operation: pay}
        assert: {expr: "request.path.invoice == task.invoice", message: This is not the task's invoice}
      - trigger: *pay
        assert: {expr: "request.form.amount == remembered.deposit[task.invoice]", message: The bank shows no such deposit}
      - trigger: *pay
        unique: {field: request.path.invoice}
    post_conditions:
      - trigger: *pay
        assert: {expr: "response.status in [200, 302]"}
