// The side-by-side diff of a function and a candidate.

import * as vscode from "vscode";
import { type States, searchFor, type Target } from "./state";

const SCHEME = "skyd";

export class Previews implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();

  constructor(private readonly states: States) {}

  register(): vscode.Disposable {
    return vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.texts.get(uri.toString()) ?? "";
  }

  /** False if the target names no candidate that is known here. */
  async show(target: Target, options: vscode.TextDocumentShowOptions = {}): Promise<boolean> {
    const search = searchFor(this.states, target);
    const candidate = search?.candidates.find((each) => each.id === (target.candidateId ?? search.shown));
    if (!search || !candidate) {
      return false;
    }
    const query = JSON.stringify({ uri: target.uri, ref: search.ref, candidateId: candidate.id });
    const side = (name: string, text: string) => {
      const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${name}.py`, query });
      this.texts.set(uri.toString(), text);
      return uri;
    };
    const sides = [side("original", search.original), side(candidate.id, candidate.source)];
    await vscode.commands.executeCommand("vscode.diff", ...sides, `${search.name} ↔ ${candidate.title}`, options);
    return true;
  }

  /** The candidate in the preview that is in front. */
  active(): Target | undefined {
    const uri = previewed(vscode.window.tabGroups.activeTabGroup.activeTab);
    return uri && JSON.parse(uri.query);
  }

  async closeAll(): Promise<void> {
    await vscode.window.tabGroups.close(vscode.window.tabGroups.all.flatMap((each) => each.tabs).filter(previewed));
  }
}

function previewed(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  const input = tab?.input;
  return input instanceof vscode.TabInputTextDiff && input.modified.scheme === SCHEME ? input.modified : undefined;
}
