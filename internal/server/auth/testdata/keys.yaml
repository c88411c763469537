# A frozen sample: every later version must read it the same way.
agents:
  - agent_id: payer # slk_old
    tenant: acme
    key_sha256: f9b8293b5525ef58d476f5a66edb37b50f01d2e79acf68ed7ad0bb3f5240a167
    expires: 2026-06-01T00:00:00Z
  - agent_id: payer # slk_new
    tenant: acme
    key_sha256: 53eb6699ab5833a4c0180949a4e7e150f7fc809ce29ffb77a8eeabd3ed4ca68c
    disabled: false
  - agent_id: payer # slk_off
    key_sha256: a0b2c2c5a307a7d8428dd60327948f7216ef496a2dd649582902e372eff0e2f5
    disabled: true
reviewers:
  - reviewer_id: approvals # slk_reviewer
    key_sha256: 4fa78a65928e3488a115ea8fd247ae8c82d7878cf770b569323a68bf3635f3a3
auditors:
  - auditor_id: audit # slk_auditor
    tenant: acme
    key_sha256: f13c4553d17de1ebc8840099635dcfa5eff9e6a4d49a3059211130c9433e17f7
