shared:
  - &bank {page: {url: "https://bank.example/payees", fields: {approved: [Acme Inc., Globex]}}}
  - &payment {method: POST, url: "https://erp.example.com/pay", form: {invoice: "1042", amount: "1500.00"}}
  - &invoice {url: "https://erp.example.com/invoices/1042", fields: {lines: [$1.50, "$1,498.50"], total: "$1,500.00", payee: Acme Inc.}}

cases:
  - name: the selectors read the real page, and its invoice is paid
    steps:
      - *bank
      - page: {url: "https://erp.example.com/invoices/1042", html: invoice.html}
        click: {selector: "#pay"}
        request: *payment
        after: {text: Payment recorded}
        expect: allow

  - name: a line has been changed
    page: {<<: *invoice, fields: {lines: [$1.50, "$1,498.49"], total: "$1,500.00"}}
    click: Pay
    expect: block
    rule: assert
    reason: do not add up

  - name: the bank does not list the payee
    page: *invoice
    remembered: {approved: [Globex]}
    click: Pay
    expect: block
    rule: assert
    reason: does not list

  - name: the list of payees is too old
    steps:
      - *bank
      - {wait: 16m, page: *invoice, click: Pay, expect: block, rule: assert, reason: max_age}

  - name: the request pays more than the page showed
    steps:
      - *bank
      - page: *invoice
        click: Pay
        request: {<<: *payment, form: {invoice: "1042", amount: "15000.00"}}
        expect: block
        rule: assert_field_equal

  - name: a new session cannot pay the invoice again
    steps:
      - *bank
      - {page: *invoice, click: Pay, request: *payment}
      - {<<: *bank, new_session: true}
      - {page: *invoice, click: Pay, request: *payment, expect: block, rule: unique}

  - name: the site does not confirm the payment
    steps:
      - *bank
      - {page: *invoice, click: Pay, after: {text: Try again later}, expect: block, rule: require_page_text}
  - name: any other write
    request: {method: POST, url: "https://erp.example.com/invoices/1042/void"}
    expect: block
    rule: unlisted_operation
