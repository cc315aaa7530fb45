// The status bar item: the search that most needs a glance, of those in the open files.

import * as vscode from "vscode";
import type { States } from "./state";

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("skyd", vscode.StatusBarAlignment.Left);

  constructor(private readonly states: States) {
    this.item.name = "skyd";
    this.item.command = "skyd.pickCandidate";
  }

  update(): void {
    const states = [...this.states.values()];
    const searches = states.flatMap((each) => each.searches);
    const busy = states.flatMap((each) => each.preparing)[0] ?? searches.find((each) => each.running);
    const shown = busy ?? searches.find((each) => each.candidates.length && !each.stale);
    if (!shown) {
      this.item.hide();
      return;
    }
    const best = searches.find((each) => each === shown)?.candidates[0];
    this.item.text = `$(zap) ${shown.name}${best ? `: ${best.title}` : ""}`;
    this.item.tooltip = `${shown.status}\nClick to pick a candidate.`;
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}
