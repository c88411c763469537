// The guard's files are joined inside one function, which supplies this name.

/** The type of the event by which the hooks reach the guard. It is random for each session. */
declare const SIGNAL: string;

type Point = { x: number; y: number };
type Query = {
  id: number;
  selector: string;
  attribute: string;
  frame: string;
  visible: boolean;
  read: string;
  remembered: boolean;
};
type Reads = { text: boolean; queries: Query[]; selectors?: string[] };
type Reading = { found: boolean; value?: string; problem?: string; entered?: boolean };
type PageValues = {
  url: string;
  title: string;
  text: { value: string; truncated: boolean } | null;
  markup: { key: string; value: string }[];
  enteredKeys: string[];
  readings: Record<string, Reading>;
};

/** Where an input goes: to a point, to the focus, or to the event that is being asked about. */
type Aim = { point?: Point; key?: string; accessKey?: string; asked?: boolean; chosen?: boolean };
/** The element that receives an input, and the one that it thereby operates. */
type Operated = { hit: Element; element: Element; activates: boolean };
type ObserveRequest = {
  reads: Reads;
  aim?: Aim;
  settled: number;
  locks: boolean;
  press: boolean;
  framed: boolean;
  deep: boolean;
};

type Approval = {
  target: Operated;
  reads: Reads;
  print: string;
  text?: string;
  batch: number;
  /** The time stamp of each type of event that has been let through. */
  passed: Map<string, number>;
  doubtful: boolean;
};

type ValueEdit = {
  kind: "attribute" | "text" | "control";
  node: Node;
  name: string;
  before: string | null;
  after: string | null;
};
type ChildEdit = {
  kind: "children";
  node: Node;
  added: Node[];
  removed: Node[];
  previous: Node | null;
  next: Node | null;
};
type Edit = ValueEdit | ChildEdit;
type Finding = { kind: "script" | "load"; what: string };

type Question = {
  kind: string;
  what?: string;
  batch?: number;
  activates?: boolean;
  commit?: boolean;
  covered?: boolean;
  waits?: boolean;
};
/** "agent" allows, and says that the code is the agent's. */
type Answer = "allow" | "agent" | "deny";
