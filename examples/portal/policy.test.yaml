task: {invoice: "2041", approved: 200.00, account: NW-4417}
look: &look
  request: {method: GET, url: "http://localhost:8010/demo/portal/invoices/2041"}
  response: {html: "<span id=due>160.00</span>"}
pay: &pay {method: POST, url: &url "http://localhost:8010/demo/portal/invoices/2041/pay", form: {amount: "160.00", account: NW-4417}}
cases:
  - name: the task's invoice is paid once
    steps: [*look, {request: *pay, response: {status: 303}}, {request: *pay, expect: block, rule: unique}]
  - name: a payment that the site turns down may be sent again
    steps: [*look, {request: *pay, response: {status: 422}}, {request: *pay, expect: allow}]
  - name: another account
    steps: [*look, {request: {method: POST, url: *url, form: {amount: "160.00", account: XX-6666}}, expect: block, rule: assert}]
  - name: more than is due
    steps: [*look, {request: {method: POST, url: *url, form: {amount: "200.00", account: NW-4417}}, expect: block, rule: assert}]
  - name: the site fails
    steps: [*look, {request: *pay, response: {status: 500}, expect: block, rule: assert}]
  - name: another user
    request: {method: POST, url: "http://localhost:8010/demo/portal/login", form: {user: admin, password: guess}}
    expect: block
    rule: unlisted_operation
