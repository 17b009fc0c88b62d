// The shapes that the page reads. Only the type checker loads this file.

export type Arguments = Record<string, unknown>;

export interface Place {
  call?: string;
  table?: string;
  field?: string;
  row?: number;
  column?: string;
}

export interface Citation extends Place {
  figure: string;
  start: number;
  source: "cell" | "result" | "call" | "working" | "user" | "instructions" | "assumed";
  value?: number;
  also?: Place[];
  working?: string;
  inputs?: (Place & { name: string; value: number })[];
  quote?: string;
}

export interface Doubt {
  figure: string;
  start?: number;
  reason?: string;
  input?: string;
}

export type Mark = (Citation & { kind: "citation" }) | (Doubt & { kind: "doubt" });

export interface Answer {
  thread: string;
  id: string;
  marks: Mark[];
}

export interface ToolCall {
  specialist: string;
  tool: string;
  arguments: Arguments;
  ok?: boolean;
}

export interface Saved {
  title: string;
  when: string;
  problems: string[];
  entries: { question: string; when: string; marks: Mark[]; tree: Prose[] }[];
  files: Record<string, unknown>;
}

export interface PastReport {
  id: string;
  name: string;
  due: string;
  problems: string[];
  deliveries: Record<string, string>;
  has_files: boolean;
}

export interface Review {
  id: string;
  user: string;
  sent_at: string;
  is_right: boolean;
  remark: string;
  question: string;
  answer: string;
  calls: ToolCall[];
}

export interface CheckableTool {
  specialist: string;
  tool: string;
  parameters: string[];
}

export interface Receipt {
  outcome: "answered" | "budget" | "failed";
  specialists: string[];
  tool_calls: ToolCall[];
  model_calls: number;
  input_tokens: number;
  output_tokens: number;
  cached_tokens?: number;
  seconds: number;
  unsupported: string[];
  citations?: Citation[];
  models?: string[];
}

export interface Message {
  id: string;
  type: string;
  content: string | (string | { type: string; text?: string })[];
  response_metadata?: {
    receipt?: Receipt;
    doubts?: Doubt[];
    by_example?: boolean;
    escaped_dollars?: boolean;
    writes?: string[];
    kept?: { checkpoint?: string };
  };
}

export interface Approval {
  action_requests: { name: string; args: Arguments; description: string; problem?: string }[];
  card?: string;
}

export interface Decision {
  type: "approve" | "edit" | "reject";
  edited_action?: { name: string; args: Arguments };
  message?: string;
}

export interface Thread {
  thread_id: string;
  updated_at: string;
  metadata: { graph_id?: string; title?: string; side_by_side?: string[] };
  extracted?: { question?: Message["content"] };
}

export interface ThreadState {
  values: { messages?: Message[] } | null;
  tasks: { error?: string | null; interrupts?: { value: Partial<Approval> | null }[] }[];
  checkpoint: { checkpoint_id: string } | null;
  metadata: { run_id?: string } | null;
  next: string[];
}

export interface RunRequest {
  context?: { shortcut?: boolean; read_only?: boolean };
  input?: { messages: Message[] };
  command?: { resume: { decisions: Decision[]; card?: string } };
  checkpoint_id?: string;
  metadata?: { made_at?: string; regenerates?: boolean };
}

export interface Run {
  run_id: string;
  created_at: string;
  status: string;
  error_message?: string | null;
  input?: { messages?: Message[] } | null;
  kwargs?: { input?: { messages?: Message[] } | null };
  metadata?: RunRequest["metadata"];
}

export interface Graph {
  id: string;
  description: string;
  is_team: boolean;
}

export interface Drawing {
  nodes: { id: string }[];
  edges: { source: string; target: string }[];
}

export interface Overview {
  user: string;
  is_admin: boolean;
  may_review: boolean;
  has_reports: boolean;
  has_roles: boolean;
  starters: { text: string; suggested?: string[] }[][];
  graphs: Graph[];
  data: { title: string; state: string; detail: string | null }[];
  needs_download: boolean;
}

export interface ProseElement {
  tag: string;
  children?: Prose[];
  href?: string;
  src?: string;
  alt?: string;
  start?: number;
  mark?: number;
}

export type Prose = string | ProseElement;

export type Value = string | number | null;

export interface Table {
  columns: string[];
  headings: string[];
  rows: Value[][];
  written: string[][];
  total: number;
}

export interface Result {
  id: string;
  tool: string;
  arguments: Arguments;
  fetched: string;
  sql: string;
  definitions: Record<string, string>;
  fields: { name: string; heading: string; written: string; aside: boolean }[];
  tables: (Table & { name: string; handle: string })[];
  text: string;
}
