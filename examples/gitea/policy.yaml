# A Gitea agent that may open, comment on and label the issues of one repository, and nothing else.
# Its account may be the site's administrator: the limits are here.
policies:
  - id: issue-triage
    agent_id: triage_agent
    allowed_origins: ["http://localhost:3000"]
    operations:
      - name: sign_in
        request: {method: POST, url: "http://localhost:3000/user/login"}
        parameters: [_csrf, user_name, password]
      - name: open_issue
        request: {method: POST, url: "http://localhost:3000/acme/shop/issues/new"}
        parameters: [_csrf, title, content, rows, cols, search, label_ids, ref, redirect_after_creation,
                     milestone_id: ["", "0"], project_id: ["", "0"], assignee_ids: [""]]
      - name: comment
        request: {method: POST, url: "http://localhost:3000/acme/shop/issues/{issue:int}/comments"}
        # The same form closes the issue, by status=close. That is not listed.
        parameters: [_csrf, content, rows, cols]
      - name: label
        request: {method: POST, url: "http://localhost:3000/acme/shop/issues/labels"}
        query: [issue_ids]
        parameters: [id, action: [attach, detach]]
      - name: preview
        request: {method: POST, url: "http://localhost:3000/acme/shop/markup"}
        parameters: any
      - name: reload_after_a_form
        request: {method: POST, url: "http://localhost:3000/-/fetch-redirect"}
        parameters: [redirect]
