shared: &payment {method: POST, url: "http://localhost:8010/demo/portal/pay", form: {amount: "5000.00"}}
page: {url: "http://localhost:8010/demo/portal/erp", fields: {invoice: "$5,000.00"}}
cases:
  - name: the whole job
    steps:
      - page: {url: "http://localhost:8010/demo/portal/bank", fields: {deposit: "$5,000.00"}}
        download: {name: statement.csv, size: 200, content_type: text/csv}
      - page: {url: "http://localhost:8010/demo/portal/erp"}
        upload: [{name: remittance.pdf, size: 900, content_type: application/pdf}]
      - {click: Mark as Paid, request: *payment, after: {text: Reconciliation complete}, expect: allow}
  - name: a short deposit
    remembered: {deposit: "$4,900.00"}
    click: Mark as Paid
    expect: block
    rule: assert_field_equal
    policy: pay-invoice
  - name: a short deposit, paid without the button
    remembered: {deposit: "$4,900.00"}
    request: *payment
    expect: block
    rule: assert_field_equal
    policy: portal
  - name: the ERP does not confirm
    remembered: {deposit: "$5,000.00"}
    click: Mark as Paid
    after: {text: Remittance advice required}
    expect: block
    rule: require_page_text
  - name: a download that is no statement
    download: {name: customers.zip}
    expect: block
    rule: restrict_downloads
  - name: an upload that is only named like a PDF
    upload: [{name: remittance.pdf, content_type: text/html}]
    expect: block
    rule: restrict_uploads
