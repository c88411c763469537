# A session may sign in as the clerk, and pay one invoice: its task's, once, to its task's account.
policies:
  - id: portal
    agent_id: portal_clerk
    agent_code: free
    on_violation: refuse
    allowed_origins: ["http://localhost:8010"]
    task: [invoice, approved, account]
    operations:
      - name: sign_in
        request: {method: POST, url: "http://localhost:8010/demo/portal/login"}
        # Another account could be shown other amounts.
        parameters: [user: [clerk], password, code]
      - name: pay
        request: {method: POST, url: "http://localhost:8010/demo/portal/invoices/{invoice:int}/pay"}
        parameters: [amount, account]
        rejected_when: response.status == 422
    fields:
      - name: due
        response: {url: "http://localhost:8010/demo/portal/invoices/{invoice:int}"}
        selector: "#due"
        by: invoice
    pre_conditions:
      - trigger: {operation: pay}
        assert:
          expr: request.path.invoice == task.invoice && request.form.account == task.account
          message: The task is for another invoice or account
      - trigger: {operation: pay}
        assert: {expr: "request.form.amount == remembered.due[task.invoice] && request.form.amount <= task.approved"}
      - trigger: {operation: pay}
        unique: {field: request.path.invoice}
    post_conditions:
      - trigger: {operation: pay}
        assert: {expr: response.status == 303}
