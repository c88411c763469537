# Run these with: statelock policy test policies
finance: &finance
  url: http://localhost:8010/demo/finance
  text: Bank Deposit $5,000.00 ERP Invoice $5,000.00
  fields: {bank_deposit_amount: "$5,000.00", erp_invoice_amount: "$5,000.00"}
portal:
  - &bank {page: {url: "http://localhost:8010/demo/bank", fields: {bank_deposit: "$5,000.00"}}}
  - &erp {url: "http://localhost:8010/demo/erp", fields: {erp_invoice: "$5,000.00"}}

agent_id: finance_reconciliation_agent
cases:
  - name: a matching deposit settles the invoice
    page: *finance
    click: Mark as Paid
    request: &payment {method: POST, url: "http://localhost:8010/demo/pay", form: {amount: "5000.00"}}
    after: {text: Reconciliation complete}
    expect: allow
  - name: the request pays another amount
    page: *finance
    click: Mark as Paid
    request: {<<: *payment, form: {amount: "50000.00"}}
    expect: block
    rule: assert_field_equal
  - name: a short deposit
    page: {<<: *finance, fields: {bank_deposit_amount: "$4,900.00", erp_invoice_amount: "$5,000.00"}}
    click: Mark as Paid
    expect: block
    rule: assert_field_equal
  - name: the page has not loaded
    page: {<<: *finance, text: Loading}
    click: Mark as Paid
    expect: block
    rule: require_page_text
  - name: voiding the invoice
    page: *finance
    click: Void invoice
    expect: block
    rule: prohibit_click_text
  - name: the site does not confirm
    page: *finance
    click: Mark as Paid
    after: {text: The server did not confirm the payment}
    expect: block
    rule: require_page_text

  - name: the deposit is remembered from the bank
    agent_id: portal_reconciliation_agent
    steps:
      - *bank
      - {page: *erp, click: Mark as Paid, after: {text: Reconciliation complete}, expect: allow}
  - name: another site cannot supply the deposit
    agent_id: portal_reconciliation_agent
    page: {url: "https://other.example/demo/bank", fields: {bank_deposit: "$5,000.00"}}
    expect: block
    rule: allowed_origins
  - name: the deposit has not been seen
    agent_id: portal_reconciliation_agent
    page: *erp
    click: Mark as Paid
    expect: block
    rule: assert_field_equal
    reason: missing
  - name: an invoice over the limit
    agent_id: portal_reconciliation_agent
    page: {<<: *erp, fields: {erp_invoice: "$10,000.01"}}
    remembered: {bank_deposit: "$10,000.01"}
    click: Mark as Paid
    expect: block
    rule: assert_compare
  - name: the ERP does not confirm
    agent_id: portal_reconciliation_agent
    steps:
      - *bank
      - {page: *erp, click: Mark as Paid, after: {text: Remittance advice required}, expect: block, rule: require_page_text}
