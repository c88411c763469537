agents:
  - agent_id: clerk
    tenant: acme
    key_sha256: b7d11b8d81fa87715479092b6a2bb65b5e2c1098d9f7658d29b5adab8e0c4c05
reviewers:
  - reviewer_id: approver
    tenant: acme
    key_sha256: 283a98d41aa22ecdb330883cbee19e507d6c2e95eec47e22799fb9c762141928
auditors:
  - auditor_id: audit
    tenant: acme
    key_sha256: 867ef37f35e1db526b589c6bd2dbd4a569b25030209e527dd2fa31acc1ca9122
