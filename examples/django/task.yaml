# Beside policy.yaml: a session may correct only its task's invoice, and only if that is the task's customer's.
policies:
  - id: one-invoice
    agent_id: billing_agent
    on_violation: refuse
    task: [invoice, customer]
    fields:
      - name: customer
        response: {url: "http://localhost:8000/admin/billing/invoice/{invoice:int}/change/"}
        selector: .field-customer .readonly
        by: invoice
    pre_conditions:
      - trigger: {operation: sign_in}
        assert: {expr: 'request.form.username == "clerk"'}
      - trigger: {operation: correct_invoice}
        assert: {expr: "request.path.invoice == task.invoice && remembered.customer[task.invoice] == task.customer"}
      - trigger: {operation: correct_invoice}
        unique: {field: request.path.invoice}
    post_conditions:
      - trigger: {operation: correct_invoice}
        assert: {expr: response.status == 302}
