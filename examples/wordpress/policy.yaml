# A WordPress agent that may write drafts with images and approve comments. It may not publish or delete.
# Its account may be an administrator's: the limits are here.
policies:
  - id: draft-writer
    agent_id: blog_agent
    allowed_origins: ["http://localhost:8080"]
    operations:
      - name: sign_in
        request: {method: POST, url: "http://localhost:8080/wp-login.php"}
        parameters: [log, pwd, wp-submit, redirect_to, testcookie]
      - name: save_draft
        request: {method: [POST, PUT], url: "http://localhost:8080/index.php"}
        query: [_locale, rest_route: "/wp/v2/posts/{id:int}"]
        parameters: &draft [id, title, content, excerpt, status: [draft]]
      - name: autosave
        request: {method: POST, url: "http://localhost:8080/index.php"}
        query: [_locale, rest_route: "/wp/v2/posts/{id:int}/autosaves"]
        parameters: *draft
      - name: upload_image
        request: {method: POST, url: "http://localhost:8080/index.php"}
        query: [_locale, rest_route: /wp/v2/media]
        parameters: [file, post]
      - name: approve_comment
        request: &ajax {method: POST, url: "http://localhost:8080/wp-admin/admin-ajax.php"}
        when: request.form.action == "dim-comment" && request.form.new == "approved"
        parameters: [_ajax_nonce, action, id, dimClass, new]

      # What the pages send by themselves.
      - name: heartbeat
        request: *ajax
        when: request.form.action == "heartbeat"
        parameters: [_nonce, action, interval, screen_id, has_focus, data.wp-refresh-*.*, data.wp-check-locked-posts.*]
      - name: unlock_post
        request: *ajax
        when: request.form.action == "wp-remove-post-lock"
        parameters: [_wpnonce, action, post_ID, active_post_lock]
      - name: events_nearby
        request: *ajax
        when: request.form.action == "get-community-events"
        drop: true
      - name: dashboard
        request: {url: "http://localhost:8080/wp-admin/admin-ajax.php"}
        query: [action: [wp-compression-test, dashboard-widgets]]
        drop: true
      - name: editor_preferences
        request: {method: [POST, PUT], url: "http://localhost:8080/index.php"}
        query: [rest_route: /wp/v2/users/me]
        drop: true
      - name: welcome_pictures
        request: {url: "https://s.w.org/**"}
        drop: true

    # The same request would edit a published post. Only the editor's page says which kind it is.
    fields:
      - {name: post, selector: "#post_ID", attribute: value}
      - {name: post_status, selector: "#original_post_status", attribute: value}
    pre_conditions:
      - trigger: {operation: save_draft}
        assert: {expr: 'request.path.id == post && post_status in ["auto-draft", "draft"]', message: The agent may only edit drafts}
