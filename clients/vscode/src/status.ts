// The status bar item: the search that most needs a glance, in the active file or else in another.

import * as vscode from "vscode";
import { activeFirst, type Search, type State, type States } from "./state";

function noteworthy({ preparing, searches }: State): Search | State["preparing"][number] | undefined {
  return (
    preparing[0] ??
    searches.find((each) => each.running) ??
    searches.find((each) => each.candidates.length && !each.stale)
  );
}

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("skyd", vscode.StatusBarAlignment.Left);

  constructor(private readonly states: States) {
    this.item.name = "skyd";
    this.item.command = "skyd.pickCandidate";
  }

  update(): void {
    const shown = activeFirst(this.states).map(noteworthy).find(Boolean);
    if (!shown) {
      this.item.hide();
      return;
    }
    const news = "stale" in shown && (shown.stale ? "stale" : shown.candidates[0]?.title);
    this.item.text = `$(zap) ${shown.name}${news ? `: ${news}` : ""}`;
    this.item.tooltip = `${shown.status}\nClick to pick a candidate.`;
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}
