page: {url: "http://127.0.0.1:8020/manuscripts/101"}
cases:
  - name: the editors agree
    click: Decline
    request: {method: POST, url: "http://127.0.0.1:8020/manuscripts/101/decline"}
    answers: {editors_decided: {passed: true}}
    expect: allow
  # With no answer given, the rule itself runs.
  - name: a decline that names no manuscript
    request: {method: POST, url: "http://127.0.0.1:8020/decline"}
    expect: block
    rule: editors_decided
    reason: names no manuscript
