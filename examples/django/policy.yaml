# An agent in Django's admin that may correct and dispute invoices, and nothing else.
# Its account may be a superuser's: the limits are here.
policies:
  - id: invoice-clerk
    agent_id: billing_agent
    allowed_origins: ["http://localhost:8000"]
    operations:
      - name: sign_in
        request: {method: POST, url: "http://localhost:8000/admin/login/"}
        query: [next]
        parameters: [csrfmiddlewaretoken, username, password, next]
      - name: correct_invoice
        request: {method: POST, url: "http://localhost:8000/admin/billing/invoice/{invoice:int}/change/"}
        query: [_changelist_filters]
        # The same form deletes a line, by line_set-N-DELETE. That is not listed.
        parameters:
          - csrfmiddlewaretoken
          - status: [open, disputed]
          - note
          - line_set-*_FORMS
          - line_set-*-id
          - line_set-*-invoice
          - line_set-*-item
          - line_set-*-quantity
          - _save
          - _continue
        # Django shows a form with errors again, and saves nothing.
        rejected_when: response.status == 200
