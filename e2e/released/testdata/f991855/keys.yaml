agents:
  - agent_id: clerk
    tenant: acme
    key_sha256: b6100461bfa616a6bb53d23418fb0b7e1756edae71d85f5e93d6fb6c6c7e9a8e
reviewers:
  - reviewer_id: approver
    tenant: acme
    key_sha256: dcbece20d431b1189fd76f72ded3c2320f35e9ba742d85d0cf96d87960caa895
auditors:
  - auditor_id: audit
    tenant: acme
    key_sha256: 74c17a0143d02b772a8bf41ec02e527b5992de33601e1a5672890dd52a4510e1
