shared: &transfer {method: POST, url: "https://bank.example/transfers"}
cases:
  - name: a small transfer goes out at once
    request: {<<: *transfer, json: {amount: 1000}}
    expect: allow
  - name: a cent more waits for one reviewer
    request: {<<: *transfer, json: {amount: 1000.01}}
    expect: review
    rule: assert_compare
  - name: a large transfer meets the rule that needs two
    request: {<<: *transfer, json: {amount: 10000.01}}
    expect: review
    rule: assert_compare
    reason: <= 10000 is false
  - name: a huge transfer is blocked without a review
    request: {<<: *transfer, json: {amount: 250000.01}}
    expect: block
    rule: assert
  - name: any other write
    request: {method: POST, url: "https://bank.example/payees"}
    expect: block
    rule: unlisted_operation
