# editors_decided is the custom rule in rules.py. It asks the editors' records before a decline goes out.
policies:
  - id: editors-decide
    agent_id: journal_agent
    target_url_contains: http://127.0.0.1:8020/manuscripts
    pre_conditions:
      - trigger: {request: {method: POST, url_contains: /decline}}
        editors_decided:
          records: http://127.0.0.1:8020/api/decisions
          decision: decline
