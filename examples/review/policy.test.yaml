shared:
  - &order {page: {url: "http://127.0.0.1:8020/order", fields: {order_total: "$9,000.00"}}}
  - &invoice {url: "http://127.0.0.1:8020/invoice", fields: {invoice_amount: "$9,000.00"}}
  - &payment {method: POST, url: "http://127.0.0.1:8020/pay", form: {invoice: INV-1, amount: "9000.00"}}
cases:
  - name: a small invoice that matches its order
    steps:
      - *order
      - {page: *invoice, click: Pay, request: *payment, after: {text: Payment sent}, expect: allow}
  - name: a large invoice waits
    page: {<<: *invoice, fields: {invoice_amount: "$12,400.00"}}
    remembered: {order_total: "$12,400.00"}
    click: Pay
    expect: review
    rule: assert_compare
  - name: so does one whose order was seen too long ago
    steps:
      - *order
      - {wait: 31m, page: *invoice, click: Pay, expect: review, rule: assert_field_equal}
  - name: paying twice
    steps:
      - request: *payment
      - {new_session: true, request: *payment, expect: block, rule: unique}
  - name: passing the day's ceiling
    steps:
      - request: *payment
      - {request: {<<: *payment, form: {invoice: INV-2, amount: "91000.01"}}, expect: block, rule: limit}
  - name: the site does not confirm
    steps:
      - *order
      - {page: *invoice, click: Pay, after: {text: Please try again}, expect: block, rule: require_page_text}
