# A Tryton agent that may add parties and correct their names and addresses, and nothing else.
# Its account may be the administrator's: the limits are here.
policies:
  - id: address-book
    agent_id: party_agent
    allowed_origins: ["http://localhost:8000"]
    operations:
      - name: list_databases
        request: {method: POST, url: "http://localhost:8000/"}
        when: request.json.method == "common.db.list"
        parameters: &anything [id, method, "params.**"]
      - name: sign_in
        request: &rpc {method: POST, url: "http://localhost:8000/erp/"}
        when: request.json.method in ["common.db.login", "model.res.user.device.renew"]
        parameters: *anything
      - name: notifications
        request: {method: POST, url: "http://localhost:8000/erp/bus"}
        parameters: [last_message, "channels.*"]

      # Reads are POSTs too, to the same URL.
      - name: read
        request: *rpc
        when: >-
          request.json.method.matches(r"^model\.[\w.]+\.(read|search|search_read|search_count|resources|default_get|fields_view_get|view_toolbar_get|autocomplete_\w+|on_change\w*)$")
        parameters: *anything
      - name: load_client
        request: *rpc
        when: >-
          request.json.method in [
            "model.res.user.get_preferences", "model.ir.model.access.get_access",
            "model.ir.model.list_models", "model.ir.model.list_history", "model.ir.model.get_names",
            "model.ir.ui.icon.list_icons", "model.ir.ui.menu.list_icons", "model.ir.action.keyword.get_keyword",
            "model.ir.ui.view_search.get_search", "model.ir.ui.view_tree_state.get", "model.party.identifier.get_types"]
        parameters: *anything
      - name: remember_view
        request: *rpc
        when: request.json.method == "model.ir.ui.view_tree_state.set"
        parameters: *anything

      # The last of the params is the context. A party's addresses come as commands, and "delete" is one.
      - name: add_party
        request: *rpc
        when: request.json.method == "model.party.party.create"
        parameters: [id, method, "params.1.**", params.0.*.name, params.0.*.code, params.0.*.lang, params.0.*.active,
                     params.0.*.addresses.*.0: [create], params.0.*.addresses.*.1.*.*]
      - name: correct_party
        request: *rpc
        when: request.json.method == "model.party.party.write"
        parameters: [id, method, "params.2.**", params.0.*, params.1.name,
                     params.1.addresses.*.0: [add, write], params.1.addresses.*.1.*,
                     params.1.addresses.*.2.street, params.1.addresses.*.2.postal_code, params.1.addresses.*.2.city]
