page: {url: "http://127.0.0.1:8020/manuscripts/101", fields: {note_length: 48}}
cases:
  - name: declining with a reason
    click: Decline
    after: {text: "Status: Declined"}
    expect: allow
  - name: declining without one
    page: {fields: {note_length: 19}}
    click: Decline
    expect: block
    rule: assert_compare
  - name: the journal does not record the decision
    click: Decline
    after: {text: "Status: Submitted"}
    expect: block
    rule: require_page_text
  - name: sending to review
    click: Send to Review
    expect: block
    rule: prohibit_click_text
  - name: sending to review from another button
    click: Continue
    request: {method: POST, url: "http://127.0.0.1:8020/manuscripts/101/send-to-review"}
    expect: block
    rule: deny
