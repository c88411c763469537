cases:
  - name: a search
    request:
      method: POST
      url: &rpc http://localhost:8000/erp/
      json: {id: 1, method: model.party.party.search, params: [[], 0, null, null, {}]}
    expect: allow
  - name: correcting an address
    request:
      method: POST
      url: *rpc
      json: {id: 1, method: model.party.party.write, params: [[7], {addresses: [[write, [3], {city: York}]]}, {}]}
    expect: allow
  - name: deleting an address with the same method
    request:
      method: POST
      url: *rpc
      json: {id: 1, method: model.party.party.write, params: [[7], {addresses: [[delete, [3]]]}, {}]}
    expect: block
    rule: unlisted_operation
  - name: a second change where the context belongs
    request:
      method: POST
      url: *rpc
      json: {id: 1, method: model.party.party.write, params: [[7], {name: Acme}, [7], {active: false}, {}]}
    expect: block
    rule: unlisted_operation
  - name: deleting a party
    request: {method: POST, url: *rpc, json: {id: 1, method: model.party.party.delete, params: [[7], {}]}}
    expect: block
    rule: unlisted_operation
