openapi: 3.1.0
info:
  title: Statelock
  version: "1"
  description: >-
    Opens governed browser sessions, and serves their violations, reviews and evidence.
    Members may be added to any object. The web pages, the demo site and plugins' routes are not listed.
    With authentication off, a reviewer is named in the header x-statelock-reviewer-id.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers: [{url: .}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process serves
      security: []
      responses:
        "200":
          description: It does.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
  /readyz:
    get:
      operationId: readiness
      summary: Whether the server can take sessions
      security: []
      responses:
        "200":
          description: It is not draining, and can use its database and evidence folder.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /openapi.yaml:
    get:
      operationId: describeAPI
      summary: This document
      security: []
      responses:
        "200":
          description: The document.
          content: {"application/yaml": {}}
  /sessions:
    post:
      operationId: createSessionURL
      summary: Get a URL that opens one session
      security: [{agent: []}, {dispatcher: []}]
      requestBody:
        required: false
        content: {application/json: {schema: {$ref: "#/components/schemas/SessionRequest"}}}
      responses:
        "200":
          description: The session's addresses.
          content: {application/json: {schema: {$ref: "#/components/schemas/SessionURL"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "429": {$ref: "#/components/responses/AgentLimit"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /sessions/{token}/json/version:
    get:
      operationId: describeBrowser
      summary: Find a session's WebSocket, as CDP clients do
      security: []
      parameters:
        - $ref: "#/components/parameters/token"
      responses:
        "200":
          description: The token stays usable.
          content: {application/json: {schema: {$ref: "#/components/schemas/Browser"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/AgentLimit"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /json/version:
    get:
      operationId: explainMissingToken
      summary: Tell a client that dropped the path of its session URL what to do
      security: []
      responses:
        "404": {$ref: "#/components/responses/NotFound"}
  /sessions/{token}/devtools:
    get:
      operationId: connectByToken
      summary: Open a session, and use its URL up
      security: []
      parameters:
        - $ref: "#/components/parameters/token"
        - $ref: "#/components/parameters/traceparent"
      responses:
        "101":
          description: A WebSocket that carries CDP. docs/api.md lists its close codes, by which a bad key or token is refused.
        "426": {$ref: "#/components/responses/NoHandshake"}
        "429": {$ref: "#/components/responses/AgentLimit"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /sessions/{id}/reconnect/{token}:
    post:
      operationId: reconnect
      summary: Get a URL that resumes a session with keep_alive_seconds
      description: This is the session's reconnect_url. A connection to the new URL replaces the last.
      security: []
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/token"
      responses:
        "200":
          description: The session's new addresses.
          content: {application/json: {schema: {$ref: "#/components/schemas/SessionURL"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/AgentLimit"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /statelock:
    get:
      operationId: connectByKey
      summary: Open a session with a key
      security: [{agent: []}]
      parameters:
        - $ref: "#/components/parameters/agent_id"
        - {name: x-statelock-agent-id, in: header, schema: {type: string}}
        - {name: x-statelock-session-id, in: header, schema: {type: string, format: uuid}}
        - $ref: "#/components/parameters/traceparent"
      responses:
        "101":
          description: A WebSocket that carries CDP. docs/api.md lists its close codes, by which a bad key or token is refused.
        "422": {$ref: "#/components/responses/Invalid"}
        "426": {$ref: "#/components/responses/NoHandshake"}
        "429": {$ref: "#/components/responses/AgentLimit"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /sessions/{id}/result:
    get:
      operationId: getResult
      summary: Get what became of a session's writes
      security: [{dispatcher: []}]
      parameters:
        - $ref: "#/components/parameters/id"
        - {name: wait, in: query, schema: {type: integer, minimum: 0, maximum: 25}, description: Seconds to wait for the session to end.}
      responses:
        "200":
          description: The result so far.
          content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /violations/{id}:
    get:
      operationId: getViolation
      summary: Get the violation that ended a session
      security: [{agent: []}, {dispatcher: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The violation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Violation"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /saved-sessions:
    get:
      operationId: listSavedSessions
      summary: List the agent's saved logins
      security: [{agent: []}]
      parameters:
        - $ref: "#/components/parameters/agent_id"
      responses:
        "200":
          description: Their names.
          content: {application/json: {schema: {$ref: "#/components/schemas/SavedSessions"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "422": {$ref: "#/components/responses/Invalid"}
  /saved-sessions/{name}:
    delete:
      operationId: deleteSavedSession
      summary: Delete a saved login
      security: [{agent: []}]
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/agent_id"
      responses:
        "200":
          description: Whether there was one.
          content: {application/json: {schema: {$ref: "#/components/schemas/Deleted"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "422": {$ref: "#/components/responses/Invalid"}
  /sign-in:
    get:
      operationId: describeSignIn
      summary: Whether people need a key
      security: []
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/SignIn"}}}
  /sign-in/start:
    get:
      operationId: startSingleSignOn
      summary: Send a browser to the identity provider
      security: []
      parameters:
        - {name: page, in: query, required: true, schema: {enum: [review, live, audit]}}
        - {name: prompt, in: query, description: Has the provider ask who is there., schema: {enum: [login]}}
      responses:
        "302": {description: "To the provider, or back to the page if that cannot be reached."}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
  /sign-in/callback:
    get:
      operationId: finishSingleSignOn
      summary: Take a browser back from the identity provider
      security: []
      responses:
        "302": {description: To the page.}
        "400": {description: The sign-in did not begin in this browser.}
        "404": {$ref: "#/components/responses/NotFound"}
  /sign-in/result:
    post:
      operationId: collectSingleSignOn
      summary: Give the page its pass, once
      security: []
      responses:
        "200":
          description: A pass, which is sent as a key is, or else the problem.
          content: {application/json: {schema: {type: object, properties: {pass: {type: string}, problem: {type: string}}}}}
        "404": {$ref: "#/components/responses/NotFound"}
  /sign-in/reviewer:
    get:
      operationId: describeReviewer
      summary: Whose reviewer's key this is
      security: [{reviewer: []}]
      responses:
        "200":
          description: Its holder.
          content: {application/json: {schema: {$ref: "#/components/schemas/Person"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
  /sign-in/auditor:
    get:
      operationId: describeAuditor
      summary: Whose auditor's key this is
      security: [{auditor: []}]
      responses:
        "200":
          description: Its holder.
          content: {application/json: {schema: {$ref: "#/components/schemas/Person"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
  /reviews:
    get:
      operationId: listReviews
      summary: List the tenant's reviews
      security: [{reviewer: []}]
      parameters:
        - {name: status, in: query, schema: {enum: [pending, approved, denied, expired, cancelled, all], default: pending}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - {name: before, in: query, schema: {type: string, format: date-time}, description: The requested_at of the last one seen.}
      responses:
        "200":
          description: Pending ones oldest first, others latest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reviews"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /reviews/{id}:
    get:
      operationId: getReview
      summary: Get a review
      security: [{reviewer: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The review.
          content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /reviews/{id}/screenshot:
    get:
      operationId: getReviewScreenshot
      summary: Get the page as it was when the action was held, or at the click that led to the request
      security: [{reviewer: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The picture.
          content: {"image/jpeg": {}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /reviews/{id}/decision:
    post:
      operationId: decideReview
      summary: Approve or deny
      description: >-
        It is 409 if the review has ended, if this reviewer has approved already or is in no group that is needed,
        or if the session's server does not take the last approval within five seconds, which cancels the review.
      security: [{reviewer: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
      responses:
        "200":
          description: The review.
          content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /running-sessions:
    get:
      operationId: listRunningSessions
      summary: List the tenant's running sessions
      security: [{reviewer: []}]
      responses:
        "200":
          description: The latest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/RunningSessions"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /running-sessions/{id}/end:
    post:
      operationId: endSession
      summary: End a running session
      security: [{reviewer: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EndOrder"}}}
      responses:
        "202":
          description: It is about to end.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /running-sessions/{id}/live:
    get:
      operationId: watchSession
      summary: Watch a running session, or take it over
      description: |
        A WebSocket. Without an upgrade it says whether the session can be watched.

        Offer the subprotocol `statelock.live.1`. A web page, which cannot send `Authorization`, also offers `statelock.key.` followed by the key in base64url. Each message is JSON with a `type`.

        | From the server | Holds |
        |---|---|
        | `state` | `tabs` (each with `id`, `url` and `dialog`, whose `number` counts the tab's dialogs), the shown `tab`, `help`, the `person` in control, `yours`, `ready`, and a `question` with its `id` and `request` |
        | `picture` | `tab`, `jpeg` in base64, and the `width` and `height` by which input is aimed |
        | `declined` | `reason` |

        | To the server | Takes |
        |---|---|
        | `show` | `tab` |
        | `take`, `hand_back` | The note as `text` |
        | `move`, `press`, `release`, `wheel` | `tab`, `x`, `y`, `modifiers`, `held`, `clicks`, `delta_x`, `delta_y` |
        | `key`, `text` | `tab`, and `key`, `code`, `key_code` and `modifiers`, or `text` |
        | `dialog` | `tab`, `yes`, `text` |
        | `confirm` | `question`, `yes` |
      security: [{reviewer: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "101": {description: The view is open.}
        "200":
          description: It can be watched.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {description: Another reviewer is signing in to a site there.}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /logins:
    post:
      operationId: signInByHand
      summary: Start a browser in which a reviewer signs in for an agent
      security: [{reviewer: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [agent_id, saved_session_name, url]
              properties: {agent_id: {type: string}, saved_session_name: {type: string}, url: {type: string}}
      responses:
        "200":
          description: Lines of JSON for as long as the browser runs. One has the view, and the last has ended, and saved or a reason.
          content: {application/x-ndjson: {schema: {type: string}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {description: The URL is outside the agent's allowed_origins.}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/sessions:
    get:
      operationId: listAuditSessions
      summary: List the tenant's recorded sessions
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/agent"
        - $ref: "#/components/parameters/outcome"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/search"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: The latest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditSessions"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/sessions.csv:
    get:
      operationId: exportSessions
      summary: Export sessions
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/agent"
        - $ref: "#/components/parameters/outcome"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/search"
      responses:
        "200":
          description: A row for each session.
          content: {"text/csv": {}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/steps.csv:
    get:
      operationId: exportSteps
      summary: Export sessions' steps
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/agent"
        - $ref: "#/components/parameters/outcome"
        - $ref: "#/components/parameters/rule"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/search"
      responses:
        "200":
          description: A row for each step. A session whose steps are gone or out of reach has one, with the result `unavailable`.
          content: {"text/csv": {}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/sessions/{id}:
    get:
      operationId: getAuditSession
      summary: Get a session with up to 500 steps
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: The session.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditSession"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/sessions/{id}/verification:
    get:
      operationId: verifySession
      summary: Check a session against its signatures
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/sessions/{id}/bundle:
    get:
      operationId: getBundle
      summary: Download an ended session as a signed bundle
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The bundle.
          content: {"application/zip": {}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /audit/sessions/{id}/files/{name}:
    get:
      operationId: getEvidenceFile
      summary: Download one of a session's files, such as action-0001/context.json
      security: [{auditor: []}]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The file.
          content: {"*/*": {}}
        "401": {$ref: "#/components/responses/Unauthenticated"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

components:
  securitySchemes:
    agent: {type: http, scheme: bearer, description: An agent's key.}
    dispatcher: {type: http, scheme: bearer, description: A dispatcher's key.}
    reviewer: {type: http, scheme: bearer, description: A reviewer's key.}
    auditor: {type: http, scheme: bearer, description: An auditor's key.}

  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    token: {name: token, in: path, required: true, schema: {type: string}}
    traceparent: {name: traceparent, in: header, schema: {type: string}, description: The parent of the session's trace.}
    agent_id: {name: agent_id, in: query, schema: {type: string}, description: "Needed with authentication off."}
    agent: {name: agent, in: query, schema: {type: string}}
    outcome: {name: outcome, in: query, schema: {enum: [completed, blocked, stopped, cut_off, unconfirmed, shadow, reviewed, running, interrupted, removed, missing]}}
    rule: {name: rule, in: query, schema: {type: string}}
    since: {name: since, in: query, schema: {type: string}, description: "A date, a time, or an age such as 24h."}
    until: {name: until, in: query, schema: {type: string}, description: "A date, a time, or an age such as 24h."}
    search: {name: search, in: query, schema: {type: string}, description: "Text in a value, a URL, a label or typing, or the start of the session's id."}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}

  responses:
    Unauthenticated:
      description: The key is missing, unknown, disabled, expired or of another role. The server's log says which.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Forbidden:
      description: The key does not allow this agent, a task or a policy file that another tenant shares; the agent has no policy; or a page of another origin sent the request.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotFound:
      description: There is none, or it is not the caller's.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Conflict:
      description: Its state does not allow this.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooLarge:
      description: The body is over 64 KiB.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Invalid:
      description: The body, a parameter or the task is wrong or missing, or the saved session cannot be used.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NoHandshake:
      description: The request is not a WebSocket handshake.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    AgentLimit:
      description: The agent has as many sessions or unused session URLs as it may.
      headers: {Retry-After: {schema: {type: integer}, description: Seconds to wait.}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unavailable:
      description: The server is full, draining or rolled back, or cannot reach its database or the session's replica.
      headers: {Retry-After: {schema: {type: integer}, description: Seconds to wait.}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Error:
      type: object
      required: [detail]
      properties:
        detail: {type: string}
    Status:
      type: object
      required: [status]
      properties:
        status: {type: string}
    SessionRequest:
      type: object
      additionalProperties: false
      properties:
        agent_id: {type: string}
        ttl_seconds: {type: integer, minimum: 1, maximum: 3600}
        saved_session_name: {type: [string, "null"]}
        save_session: {type: boolean}
        keep_alive_seconds: {type: integer, minimum: 0, description: Up to STATELOCK_MAX_KEEP_ALIVE_SECONDS.}
        task: {type: [object, "null"], description: Only with a dispatcher's key.}
    Result:
      type: object
      required: [session_id, agent_id, outcome, ended, task, sent, blocked, unknown]
      properties:
        session_id: {type: string}
        agent_id: {type: string}
        outcome: {type: string}
        ended: {type: boolean}
        task: {type: [object, "null"]}
        problem: {type: string}
        sent: {type: array, items: {$ref: "#/components/schemas/Write"}}
        blocked: {type: array, items: {$ref: "#/components/schemas/Write"}}
        unknown: {type: array, items: {$ref: "#/components/schemas/Write"}}
    Write:
      type: object
      description: docs/tasks.md describes the members.
      required: [operation, operations, method, url, at, result, values]
      properties:
        operation: {type: [string, "null"]}
        operations: {type: array, items: {type: string}}
        method: {type: string}
        url: {type: string}
        at: {type: string, format: date-time}
        result: {enum: [confirmed, answered, rejected, partial, failed, blocked, unknown]}
        status: {type: integer}
        rejected_calls: {type: array, items: {type: integer}}
        rule: {type: string}
        reason: {type: string}
        values: {type: object}
    SessionURL:
      type: object
      required: [session_id, agent_id, cdp_url, ws_url, expires_at]
      properties:
        session_id: {type: string}
        agent_id: {type: string}
        cdp_url: {type: string}
        ws_url: {type: string}
        reconnect_url: {type: string, description: Only with keep_alive_seconds.}
        chromium_version: {type: string}
        expires_at: {type: string, format: date-time}
        saved_session_name: {type: [string, "null"]}
        save_session: {type: boolean}
    Browser:
      type: object
      required: [Browser, Protocol-Version, webSocketDebuggerUrl]
      properties:
        Browser: {type: string}
        Protocol-Version: {type: string}
        webSocketDebuggerUrl: {type: string}
    Violation:
      type: object
      required: [violation_type, rule, reason, agent_id, session_id, sequence]
      properties:
        violation_type: {enum: [pre_condition, post_condition]}
        rule: {type: string}
        reason: {type: string}
        policy_id: {type: [string, "null"]}
        agent_id: {type: string}
        tenant_id: {type: string}
        session_id: {type: string}
        sequence: {type: integer}
        review: {type: [object, "null"]}
    SavedSessions:
      type: object
      required: [agent_id, tenant_id, saved_sessions]
      properties:
        agent_id: {type: string}
        tenant_id: {type: string}
        saved_sessions: {type: array, items: {type: string}}
    Deleted:
      type: object
      required: [agent_id, tenant_id, name, deleted]
      properties:
        agent_id: {type: string}
        tenant_id: {type: string}
        name: {type: string}
        deleted: {type: boolean}
    SignIn:
      type: object
      required: [authentication]
      properties:
        authentication: {type: boolean}
    Person:
      type: object
      required: [id, tenant, role]
      properties:
        id: {type: string}
        tenant: {type: string}
        role: {type: string}
    Reviews:
      type: object
      required: [reviews]
      properties:
        reviews: {type: array, items: {$ref: "#/components/schemas/Review"}}
    Review:
      type: object
      description: |
        A review has `review_id`, `status`, `requested_at`, `expires_at`, `decided_at`, `session_id`, `agent_id`, `tenant_id`, `sequence`, `approvals_needed` and `has_screenshot`, and:

        | Member | Holds |
        |---|---|
        | `action` | `description`, `method`, `action_kind`, `params`, `target_element`. A request's `params.parameters` lists its first 100, without the values of those named like a password or a token. |
        | `page` | `url`, `title`, `fields`, the target's `row`, `edited_by_agent`, and the screenshot's `viewport` and `outline` |
        | `remembered` | Each value with its `url`, `source` and `captured_at` |
        | `task` | The session's, if it has one |
        | `failures` | `policy_id`, `rule`, `reason`, `evidence`, and `comparison` where two values were compared |
        | `votes` | Each with `reviewer_id`, `decision`, `comment` and `at`, and the reviewer's `groups` and `subject` if they have them |
        | `needs` | Each rule's `approvals` and `approvers`, if any names groups |
        | `reviewer_id`, `comment` | Those of the vote that settled it |
        | `result` | `{released, reason}`, once the session has acted on the decision. A released action may gain `request_blocked` or `failed`, with the reason. |
        | `person` | `reviewer_id` and `subject`, if the action is that of a reviewer in control |
        | `cancellation` | Who or what ended the session of a cancelled review, if that is known |
        | `help` | The agent's reason, in a request for help. Taking control approves that, and a decision can only deny it. |
      required: [review_id, status, session_id, agent_id]
      properties:
        review_id: {type: string}
        status: {enum: [pending, approved, denied, expired, cancelled]}
        requested_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
        decided_at: {type: [string, "null"]}
        reviewer_id: {type: [string, "null"]}
        comment: {type: [string, "null"]}
        session_id: {type: string}
        agent_id: {type: string}
        tenant_id: {type: string}
        sequence: {type: integer}
        action: {type: object}
        page: {type: object}
        remembered: {type: [object, "null"]}
        task: {type: object}
        failures: {type: array, items: {type: object}}
        has_screenshot: {type: boolean}
        approvals_needed: {type: integer}
        person: {type: object, description: "The reviewer who had control, if the action is not the agent's. They cannot approve it."}
        result: {type: [object, "null"]}
    Decision:
      type: object
      additionalProperties: false
      required: [decision]
      properties:
        decision: {enum: [approve, deny]}
        comment: {type: string, maxLength: 2000}
    EndOrder:
      type: object
      additionalProperties: false
      properties:
        comment: {type: string, maxLength: 2000}
    RunningSessions:
      type: object
      required: [sessions]
      properties:
        sessions: {type: array, items: {$ref: "#/components/schemas/RunningSession"}}
    RunningSession:
      type: object
      required: [session_id, tenant_id, agent_id, started_at]
      properties:
        session_id: {type: string}
        tenant_id: {type: string}
        agent_id: {type: string}
        started_at: {type: string, format: date-time}
        outcome: {type: string}
    AuditSessions:
      type: object
      required: [sessions, more, notices]
      properties:
        sessions: {type: array, items: {$ref: "#/components/schemas/AuditSession"}}
        more: {type: boolean}
        notices:
          type: array
          items:
            type: object
            required: [kind, text]
            properties:
              kind: {enum: [loss, acknowledged, unavailable, summarizing]}
              text: {type: string}
    AuditSession:
      type: object
      description: |
        Its `requests` are those that no step caused, and `steps` has up to 500 from `offset`. A list leaves out policies, steps and requests. A session has `session_id`, `agent_id`, `tenant_id`, `started_at` and `outcome`, and:

        | Member | Holds |
        |---|---|
        | `ended_at` | Left out unless it ended in order |
        | `step_count`, `blocked`, `unconfirmed`, `shadow`, `reviewed` | Counts of steps. `blocked` includes `failed`. |
        | `stopped_writes` | The requests, other than GET, HEAD and OPTIONS, that were not sent. It includes those outside `allowed_origins`, which leave the outcome as it is. |
        | `rules`, `matches` | The rules that the `rule` filter finds, and up to three values that a search found |
        | `match_step`, `waits_to` | The step of the first match, from 1, and what a running session waits for a reviewer to allow |
        | `problem` | Present if a part of the evidence cannot be read |
        | `task`, `dispatcher_id` | Its task, if any. A list leaves them out. |
        | `elsewhere` | In a list, true while the replica that has its evidence has not summarized it, as after a crash. Its counts may be too low. |

        | Member of a step | Holds |
        |---|---|
        | `sequences`, `at`, `summary`, `result` | Its actions, and what came of it |
        | `outcome_unknown` | Why the result is `unknown`, if the session could record that |
        | `method`, `params` | Its last CDP command |
        | `typed`, `typed_hidden`, `person` | What it typed, or that the record leaves that out, and who had control if the agent did not |
        | `url`, `title`, `target`, `outline` | The page, the element, and the box to mark in the screenshot |
        | `screenshot_age_ms` | How long before the step its `before` picture was begun, if that was not taken for it |
        | `unguarded` | True under `agent_code: free`, where the agent could have changed the page |
        | `fields`, `fields_after`, `remembered` | The values before and after |
        | `verdict`, `post_verdict`, `shadow` | Each has `decision` and `reason`, and for a block `rule`, `policy_id` and `evidence.fields`. `shadow` is a list. |
        | `review` | `status`, `reviewer_id`, `comment`, `votes`, and the `failures` that asked for it |
        | `requests`, `more_requests` | The first 50 requests that it caused, up to 50 further writes and blocked ones, and the count of the rest. One has the `operations` that it is, if any. A write has an `outcome`: `answered` with its `status`, `no_answer` with an `error`, `pending`, or `unknown` after a crash. Those that are `unknown` are all listed. |
        | `screenshots` | The file names of `before`, `review` and `after`, where they were taken |
      required: [session_id, agent_id, tenant_id, outcome]
      properties:
        session_id: {type: string}
        agent_id: {type: string}
        tenant_id: {type: string}
        started_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        outcome: {type: string}
        step_count: {type: integer}
        blocked: {type: integer}
        unconfirmed: {type: integer}
        shadow: {type: integer}
        reviewed: {type: integer}
        stopped_writes: {type: integer}
        rules: {type: array, items: {type: string}}
        matches: {type: array, items: {type: string}}
        problem: {type: string}
        policies: {type: array, items: {type: object}}
        task: {type: object}
        dispatcher_id: {type: string}
        steps: {type: array, items: {type: object}}
        requests: {type: array, items: {type: object}}
    Verification:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean}
        kind: {type: string}
        keys: {type: array, items: {type: string}}
        pinned: {type: boolean, description: Whether only this server's key was trusted.}
        sessions: {type: array, items: {type: object}}
        faults: {type: array, items: {type: object}}
        evidence: {type: string, description: "The session's status, such as whole, rolled_back or altered."}
        altered_steps: {type: object, description: "The faults of each step that has any, by its number from 1."}
        note: {type: string}
