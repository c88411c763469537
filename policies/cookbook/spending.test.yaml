shared:
  - &large {request: {method: POST, url: "https://shop.example/orders", form: {total: "500.00"}}}
  - &small {request: {method: POST, url: "https://shop.example/orders", form: {total: "0.01"}}}
cases:
  - name: one order is too large
    request: {method: POST, url: "https://shop.example/orders", form: {total: "500.01"}}
    expect: block
    rule: assert_compare
  - name: a fourth order in one session
    steps: [*small, *small, *small, {<<: *small, expect: block, rule: limit, reason: this session}]
  - name: a new session does not reset the day's total
    steps: [*large, *large, {<<: *small, new_session: true, expect: block, rule: limit, reason: in 24h}]
  - name: the next day does
    steps: [*large, *large, {<<: *large, wait: 24h, expect: allow}]
  - name: any other write
    request: {method: POST, url: "https://shop.example/addresses"}
    expect: block
    rule: unlisted_operation
