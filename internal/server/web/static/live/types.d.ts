// The messages of the live view's WebSocket. openapi.yaml describes them.

export type Dialog = { number: number; type: string; message: string; default: string };
export type Tab = { id: string; url: string; dialog: Dialog | null };

export type Question = {
  id: number;
  request: {
    method: string;
    url: string;
    operations?: string[];
    parameters: Record<string, string[]>;
    all_parameters: boolean;
  };
};

export type State = {
  type: "state";
  agent_id: string;
  tabs: Tab[];
  tab: string;
  help: string;
  signing_in: boolean;
  person: string;
  yours: boolean;
  ready: boolean;
  question: Question | null;
};

export type Picture = { type: "picture"; tab: string; width: number; height: number; jpeg: string };
export type Message = State | Picture | { type: "declined"; reason: string };
export type Send = (order: { type: string } & Record<string, unknown>) => void;
