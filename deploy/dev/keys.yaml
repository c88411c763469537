# Public keys for compose.dev.yaml: each is slk_dev_ followed by its id. Never deploy this file.
agents:
  - agent_id: finance_reconciliation_agent
    key_sha256: bd1a3469412982bca8216216fb64ca3b1f14e47eadb5dded9fe2bf0b350043d6
  - agent_id: portal_reconciliation_agent
    key_sha256: ce5bb18b689eae320a9175d5b1baf0fb2982114215d4505eddf85e57bc2384de
  - agent_id: journal_agent
    key_sha256: 471b671a73436380914e9e571c5026eb7b8d79484c54467b37c85869aba8027d
reviewers:
  - reviewer_id: dev_reviewer
    key_sha256: 4fa4dfe7f15e033585d375a72948366e92abb0d33cb2ed6d5309898496697c05
auditors:
  - auditor_id: dev_auditor
    key_sha256: 72b6458a2df521afc10a3dc6785f8c074c87aa05a9767fcd77f352116b202196
dispatchers:
  - dispatcher_id: payables
    for: [portal_clerk]
    key_sha256: d1c6123474b9b6613572d748819a3cec779b34fb4d3e32f7e54e543e69db34f0
