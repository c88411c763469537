page: {url: "https://crm.example.com/contacts"}
cases:
  - name: reading
    click: Next page
    request: {method: GET, url: "https://crm.example.com/api/contacts?page=2"}
    expect: allow
  - name: signing in
    request: {method: POST, url: "https://crm.example.com/login", form: {user: reports}}
    expect: allow
  - name: a write from a button with a harmless label
    click: OK
    request: {method: PATCH, url: "https://crm.example.com/api/contacts/7", json: {name: X}}
    expect: block
    rule: unlisted_operation
  - name: a write that passes for a read
    request: {method: GET, url: "https://crm.example.com/api/contacts/7?_method=DELETE"}
    expect: block
    rule: unlisted_operation
  - name: a WebSocket, which could carry a write
    request: {method: GET, url: "wss://crm.example.com/api/live"}
    expect: block
    rule: allowed_websockets
  - name: sending data to another site
    request: {method: GET, url: "https://paste.example/?contacts=all"}
    expect: block
    rule: allowed_origins
