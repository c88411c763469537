// The answers of the review API.

export type Box = { x: number; y: number; width: number; height: number };
export type Operand = { name?: string; value: string | null };
export type Remembered = { value: string; url: string; source: string; captured_at: string };
export type Vote = { reviewer_id: string; decision: "approve" | "deny"; comment: string; at: string };

export type Failure = {
  policy_id: string;
  rule: string;
  reason: string;
  evidence?: { fields?: Record<string, string | null> };
  comparison?: { left: Operand; op: string; right: Operand };
};

export type Review = {
  review_id: string;
  status: "pending" | "approved" | "denied" | "expired" | "cancelled";
  requested_at: string;
  expires_at: string;
  decided_at: string | null;
  session_id: string;
  agent_id: string;
  sequence: number;
  action: {
    description: string;
    params: {
      parameters?: Record<string, string[]>;
      all_parameters?: boolean;
      operations?: string[];
      statelock_uploads?: { name: string; size: number }[];
    };
  };
  page: {
    url: string;
    title: string;
    row?: string;
    fields: Record<string, string>;
    viewport: Box | null;
    outline: Box | null;
    edited_by_agent: boolean;
  };
  remembered: Record<string, Remembered>;
  task?: object;
  failures: Failure[];
  has_screenshot: boolean;
  approvals_needed: number;
  needs?: { approvals: number; approvers: string[] }[];
  votes: Vote[];
  result: { released: boolean; reason: string; request_blocked?: string; failed?: string } | null;
  cancellation?: string;
  help?: string;
  person?: { reviewer_id: string };
};

export type Session = { session_id: string; agent_id: string; started_at: string; ended_by?: string };
