policies:
  - id: screen-manuscripts
    agent_id: journal_agent
    target_url_contains: http://127.0.0.1:8020/manuscripts
    allowed_origins: ["http://127.0.0.1:8020"]
    fields:
      - {name: manuscript, from_url: true, pattern: '/manuscripts/(\d+)'}
      - {name: note_length, selector: "textarea[name=note]", read: length}
    pre_conditions:
      - prohibit_click_text: {values: [Send to Review]}
      # Holds whichever button or script sends the request.
      - trigger: {request: {method: POST, url_contains: /send-to-review}}
        deny: {}
      # The author is owed a reason.
      - trigger: {click_text: [Decline]}
        assert_compare: {left: note_length, op: ">=", value: 20}
    post_conditions:
      - trigger: {click_text: [Decline]}
        require_page_text: {values: ["Status: Declined"]}
