/** A violation as the server writes it. */
export interface Violation {
  violation_type: string;
  rule: string;
  reason: string;
  policy_id?: string | null;
  agent_id?: string;
  session_id?: string;
  sequence?: number;
}

/** An argument is wrong, or the server refused a call or could not be reached. */
export class StatelockClientError extends Error {
  override name = "StatelockClientError";
  /** The HTTP status, if the server answered. */
  readonly status: number | undefined;

  constructor(message: string, options: { status?: number; cause?: unknown } = {}) {
    super(message, options);
    this.status = options.status;
  }
}

/** Statelock blocked an action. */
export class StatelockPolicyViolationError extends Error {
  override name = "StatelockPolicyViolationError";
  readonly violation: Violation;
  readonly violationType: string;
  readonly rule: string;
  readonly reason: string;
  /** It is null for a check that is built into Statelock. */
  readonly policyId: string | null;
  readonly agentId: string | undefined;
  readonly sessionId: string | undefined;
  readonly sequence: number | undefined;

  constructor(violation: Violation, options?: ErrorOptions) {
    super(`[${violation.violation_type}/${violation.rule}] ${violation.reason}`, options);
    this.violation = violation;
    this.violationType = violation.violation_type;
    this.rule = violation.rule;
    this.reason = violation.reason;
    this.policyId = violation.policy_id ?? null;
    this.agentId = violation.agent_id;
    this.sessionId = violation.session_id;
    this.sequence = violation.sequence;
  }
}

/** A request was declined or failed, and the session goes on. */
export class StatelockRequestError extends Error {
  override name = "StatelockRequestError";
  /** The rule that declined it, if one did. */
  readonly rule: string | undefined;

  constructor(message: string, options: { rule?: string; cause?: unknown } = {}) {
    super(message, options);
    this.rule = options.rule;
  }
}

/** A download was cancelled, did not come in time, or did not arrive whole. */
export class StatelockDownloadError extends Error {
  override name = "StatelockDownloadError";
}

/** Returns the violation that a failed CDP command tells of, or else the error itself. */
export function explained(error: unknown): unknown {
  const details = /STATELOCK_POLICY_VIOLATION (\{"violation_type".*\})/.exec(String(error))?.[1];
  try {
    return details ? new StatelockPolicyViolationError(JSON.parse(details), { cause: error }) : error;
  } catch {
    return error;
  }
}
