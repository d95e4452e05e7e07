// The parts of the HTTP API's answers that the dashboard reads. /openapi.json describes them all.

export interface Election {
  election: string;
  leader: string | null;
  token: number | null;
  since_ms: number | null;
  reason: string;
  why: string[];
}

export interface Status extends Election {
  node: string;
  algorithm: string;
  quorum: "majority" | "none";
  lease_ms: number;
  voters: number;
  majority: number;
  members: Member[];
  group: { id: string; coordinator: string; members: string[] } | null;
  warnings: string[];
  elections: Election[];
  election_count: number;
  leaderless_count: number;
  jobs: Job[];
}

export interface Member {
  name: string;
  address: string;
  role: string;
  priority: number;
  health: "up" | "unreachable" | "wrong_key" | "unresolved" | "unknown";
  problem: string | null;
  last_heard_ms: number | null;
  round_trip_ms: number | null;
  version: string | null;
  standing: string | null;
  hindrance: string | null;
  cannot_lead: string | null;
  note: string | null;
  cannot_reach: string[];
  mismatches: string[];
}

export interface Job {
  election: string;
  health: string | null;
  schedule: Schedule | null;
}

export interface Schedule {
  last: { slot_ms: number; outcome: Run["outcome"] } | null;
  next_ms: number | null;
}

export interface LeaderChange {
  kind: "leader";
  at_ms: number;
  leader: string | null;
  token: number | null;
  previous: string | null;
  reason: string;
  gap_ms: number | null;
}

export interface Run {
  kind: "run";
  at_ms: number;
  slot_ms: number;
  outcome: "started" | "succeeded" | "failed" | "interrupted" | "missed";
  detail: string;
}

export type Change = LeaderChange | Run;

export interface Demo {
  nodes: { name: string; condition: string; working: boolean }[];
  failovers: { from: string; to: string; settled: boolean; takeover_ms: number; overlap_ms: number }[];
}
