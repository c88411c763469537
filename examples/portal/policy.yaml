policies:
  - id: portal
    agent_id: portal_clerk
    target_url_contains: http://localhost:8010/demo/portal/
    allowed_origins: ["http://localhost:8010"]
    request_access:
      - url_pattern: '^http://localhost:8010/demo/portal/payments(\?|$)'
    pre_conditions:
      - restrict_downloads: { extensions: [.csv], max_bytes: 1000000 }
      - restrict_uploads: { extensions: [.pdf], content_types: [application/pdf], max_files: 1 }
      # Whatever the page shows, the site is sent only the amount that the bank received.
      - trigger: { request: { method: POST, url_contains: /pay } }
        assert_field_equal: { left: request.form.amount, right: remembered.deposit }

  - id: pay-invoice
    agent_id: portal_clerk
    target_url_contains: http://localhost:8010/demo/portal/erp
    fields:
      - name: deposit
        url_contains: http://localhost:8010/demo/portal/bank
        selector: "#deposit-amount"
        remember: true
      - { name: invoice, selector: "#invoice-amount" }
    pre_conditions:
      - trigger: { click_text: [Mark as Paid] }
        assert_field_equal: { left: remembered.deposit, right: invoice }
    post_conditions:
      - trigger: { click_text: [Mark as Paid] }
        require_page_text: { values: [Reconciliation complete] }
