# Policies for agents that work on the demo pages (STATELOCK_DEMO=1).
# docs/policies.md describes every key.
#
# The scopes are bare paths, so that the demo works at any address, and
# `statelock policy check` warns of that. Start yours with https://host.
policies:
  # One page shows both amounts, and marks them with data-statelock-key.
  - id: finance-reconciliation
    agent_id: finance_reconciliation_agent
    target_url_contains: /demo/finance
    pre_conditions:
      - require_page_text: {values: [Bank Deposit, ERP Invoice]}
      - assert_field_equal: {left: bank_deposit_amount, right: erp_invoice_amount}
      - prohibit_click_text: {values: [Delete, Void]}
      # Whichever button sends the payment, it must be for the invoice's amount.
      - trigger: {request: {method: POST, url_contains: /demo/pay}}
        assert_field_equal: {left: request.form.amount, right: erp_invoice_amount}
    post_conditions:
      - trigger: {click_text: [Mark as Paid]}
        require_page_text: {values: [Reconciliation complete]}

  # Two portals that know nothing of Statelock. The deposit is remembered from
  # the bank's page and compared with the invoice in the ERP.
  - id: portal-reconciliation
    agent_id: portal_reconciliation_agent
    target_url_contains: /demo/erp
    fields:
      - name: bank_deposit
        url_contains: /demo/bank
        # Only these origins may supply the value. Add yours if Statelock has
        # another address.
        allowed_origins: ["http://localhost:8010", "http://127.0.0.1:8010"]
        selector: "#deposit-amount"
        remember: true
      - name: erp_invoice
        selector: "#invoice-amount"
    pre_conditions:
      - assert_field_equal: {left: remembered.bank_deposit, right: erp_invoice}
      - assert_compare: {left: erp_invoice, op: "<=", value: 10000}
    post_conditions:
      - trigger: {click_text: [Mark as Paid]}
        require_page_text: {values: [Reconciliation complete]}
