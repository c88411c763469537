// What the audit API answers. openapi.yaml describes it.

export interface Summary {
  session_id: string;
  agent_id: string;
  started_at: string;
  ended_at?: string;
  outcome: string;
  step_count: number;
  blocked: number;
  unconfirmed: number;
  shadow: number;
  reviewed: number;
  stopped_writes: number;
  rules: string[];
  problem?: string;
  elsewhere?: boolean;
  matches?: string[];
  match_step?: number;
  waits_to?: string;
}

export interface Notice {
  kind: "loss" | "acknowledged" | "unavailable" | "summarizing";
  text: string;
}

export interface Session extends Summary {
  policies: { name: string; sha256: string; file: string }[];
  requests: Request[];
  more_requests?: number;
  task?: object;
  dispatcher_id?: string;
  steps: Step[];
}

type Memory = Record<string, { value: string; url: string; captured_at: string; body_sha256?: string }>;

export interface Step {
  sequences: number[];
  at: string;
  summary: string;
  result: string;
  outcome_unknown?: string;
  method: string;
  params?: unknown;
  url: string;
  title: string;
  unguarded?: boolean;
  person?: string;
  typed?: string;
  typed_hidden?: boolean;
  screenshot_age_ms?: number;
  outline?: { x: number; y: number; width: number; height: number };
  fields: Record<string, unknown>;
  fields_after?: Record<string, unknown>;
  remembered: Memory;
  verdict?: Verdict;
  post_verdict?: Verdict;
  shadow: Verdict[];
  review?: Review;
  requests: Request[];
  more_requests?: number;
  screenshots: { before?: string; review?: string; after?: string };
}

export interface Verdict {
  decision: string;
  reason: string;
  rule?: string;
  policy_id?: string;
  evidence?: { fields?: Record<string, unknown> };
}

export interface Review {
  status: string;
  reviewer_id?: string;
  comment?: string;
  votes: { reviewer_id: string; decision: string; comment: string; at: string }[];
  failures: Verdict[];
}

export interface Request {
  method: string;
  url: string;
  initiated_by: string;
  fields?: Record<string, unknown>;
  decision: string;
  rule?: string;
  operations?: string[];
  confirmed_by?: string;
  outcome?: string;
  status?: number;
  remembered?: Memory;
  post_verdict?: Verdict;
  rejected?: boolean;
}

export interface Verification {
  ok: boolean;
  pinned: boolean;
  keys: string[];
  note: string;
  evidence: string;
  altered_steps: Record<string, string[]>;
  sessions: { status: string; records: number }[];
  faults: { path: string; line?: number; problem: string }[];
}
