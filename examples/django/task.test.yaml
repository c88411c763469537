policy_files: [policy.yaml, task.yaml]
task: {invoice: "7", customer: Acme}
look: &look
  request: {method: GET, url: &invoice "http://localhost:8000/admin/billing/invoice/7/change/"}
  response: {html: "<div class=field-customer><label>Customer:</label><div class=readonly>Acme</div></div>"}
save: &save {method: POST, url: *invoice, form: {status: disputed}}
cases:
  - name: the task's invoice is saved once, also after a form with errors
    steps:
      - *look
      - {request: *save, response: {status: 200}}
      - {request: *save, response: {status: 302}}
      - {request: *save, expect: block, rule: unique}
  - name: another customer's invoice
    task: {invoice: "7", customer: Globex}
    steps: [*look, {request: *save, expect: block, rule: assert}]
  - name: Django fails
    steps: [*look, {request: *save, response: {status: 500}, expect: block, rule: assert}]
  - name: another user
    request: {method: POST, url: "http://localhost:8000/admin/login/", form: {username: admin}}
    expect: block
    rule: assert
  - name: what policy.yaml does not list
    request: {method: POST, url: *invoice, form: {status: void}}
    expect: block
    rule: unlisted_operation
