# A DokuWiki agent that may edit and comment, and may not delete or change permissions.
# Its account may be an administrator's: the limits are here.
policies:
  - id: wiki-editor
    agent_id: wiki_agent
    target_url_contains: &wiki http://localhost:8080/
    allowed_origins: ["http://localhost:8080"]
    pre_conditions:
      - prohibit_click_text: {values: [Delete, Admin]}

      # The same limits on the requests, since a URL or an emptied text does what those buttons do.
      - trigger: {request: {method: GET, url_contains: *wiki}}
        assert:
          expr: '!has(request.query.do) || request.query.do in ["show", "edit", "login", "search", "recent", "revisions", "diff", "index", "media"]'
          message: The agent may only read and edit pages
      - trigger: &any {request: {url_contains: *wiki}}
        assert:
          expr: "!has(request.query.page) && !has(request.form.page)"
          message: The agent may not use the administration pages
      - trigger: *any
        assert:
          expr: "!has(request.query.delete) && !has(request.form.delete)"
          message: The agent may not delete files
      - trigger: {request: {method: POST, url_contains: "http://localhost:8080/doku.php"}}
        assert:
          expr: 'has(request.form.wikitext) ? request.form.wikitext.matches("\\S") : request.form.do == "login"'
          message: Saving an empty text would delete the page
