cases:
  - name: a comment
    request: {method: POST, url: &comments "http://localhost:3000/acme/shop/issues/7/comments", form: {content: Seen}}
    expect: allow
  - name: closing the issue with the same form
    request: {method: POST, url: *comments, form: {content: Seen, status: close}}
    expect: block
    rule: unlisted_operation
    reason: status
  - name: a comment in another repository
    request: {method: POST, url: "http://localhost:3000/acme/payroll/issues/7/comments", form: {content: Seen}}
    expect: block
    rule: unlisted_operation
  - name: deleting the repository
    request: {method: POST, url: "http://localhost:3000/acme/shop/settings", form: {action: delete, repo_name: shop}}
    expect: block
    rule: unlisted_operation
