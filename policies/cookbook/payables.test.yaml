task: {invoice: "1042"}
shared:
  - &bank {request: {method: GET, url: "https://bank.example/api/deposits/1042"}, response: {json: {amount: 1500}}}
  - &payment {method: POST, url: "https://erp.example.com/invoices/1042/pay", form: {amount: "1500.00"}}

cases:
  - name: the task's invoice is paid, once
    steps:
      - *bank
      - {request: *payment, response: {status: 302}}
      - {request: *payment, expect: block, rule: unique}

  - name: another invoice
    request: {<<: *payment, url: "https://erp.example.com/invoices/7/pay"}
    expect: block
    rule: assert
    reason: not the task's invoice

  - name: more than the deposit
    steps:
      - *bank
      - {request: {<<: *payment, form: {amount: "15000.00"}}, expect: block, rule: assert, reason: no such deposit}

  - name: the site does not confirm the payment
    steps:
      - *bank
      - {request: *payment, response: {status: 500}, expect: block, rule: assert}

  - name: any other write
    request: {method: POST, url: "https://erp.example.com/invoices/1042/void"}
    expect: block
    rule: unlisted_operation
