cases:
  - name: disputing an invoice
    request:
      method: POST
      url: &invoice http://localhost:8000/admin/billing/invoice/7/change/
      form: {status: disputed, line_set-0-id: "3", line_set-0-quantity: "8", _save: Save}
    expect: allow
  - name: deleting a line with the same form
    request: {method: POST, url: *invoice, form: {line_set-0-id: "3", line_set-0-DELETE: "on", _save: Save}}
    expect: block
    rule: unlisted_operation
    reason: line_set-0-DELETE
  - name: voiding an invoice
    request: {method: POST, url: *invoice, form: {status: void, _save: Save}}
    expect: block
    rule: unlisted_operation
  - name: deleting from the list
    request: {method: POST, url: "http://localhost:8000/admin/billing/invoice/", form: {action: delete_selected}}
    expect: block
    rule: unlisted_operation
