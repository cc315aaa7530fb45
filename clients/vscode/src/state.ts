// What the server says is shown in each document, in its `skyd/state` notification.

import * as vscode from "vscode";

export interface Candidate {
  id: string;
  title: string;
  summary: string;
  original: string;
  source: string;
  evidence: string;
}

export interface Search {
  ref: string;
  name: string;
  first: number;
  last: number;
  status: string;
  running: boolean;
  resumable: boolean;
  stale: boolean;
  shown: string | null;
  diff: string[];
  candidates: Candidate[];
}

export interface State {
  uri: string;
  searches: Search[];
  preparing: { name: string; last: number; status: string }[];
  unseen: { ref: string; line: number; status: string }[];
}

/** The argument of the server's commands. */
export interface Target {
  uri: string;
  line?: number;
  ref?: string;
  candidateId?: string;
  calls?: string[];
  ghost?: string;
  ask?: boolean;
}

export type States = Map<string, State>;

export function activeFirst(states: States): State[] {
  const here = vscode.window.activeTextEditor?.document.uri.toString();
  return [...states.values()].sort((one, other) => Number(other.uri === here) - Number(one.uri === here));
}

export function searchFor(states: States, target: Target): Search | undefined {
  return states.get(target.uri)?.searches.find((each) => each.ref === target.ref);
}

/** VS Code draws `$(name)` as an icon, and a model wrote some of this text. */
export function literal(text: string): string {
  return text.replaceAll("$(", "\\$(");
}
