// Ghost text shows only at the cursor, and the server offers it at the end of a function's last line.

import * as vscode from "vscode";
import { type States, searchFor, type Target } from "./state";

export async function show(states: States, target: Target): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const search = searchFor(states, target);
  if (search && editor?.document.uri.toString() === target.uri) {
    const end = editor.document.lineAt(search.last).range.end;
    editor.selection = new vscode.Selection(end, end);
    await vscode.commands.executeCommand("editor.action.inlineSuggest.hide");
    await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
  }
}

/** Of itself, VS Code asks for ghost text only as one types. */
export async function offer(states: States, change: vscode.TextEditorSelectionChangeEvent): Promise<void> {
  const { document, selection } = change.textEditor;
  const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
  const search = states.get(document.uri.toString())?.searches.find((each) => each.last === selection.active.line);
  const isAtEnd = selection.isEmpty && selection.active.isEqual(document.lineAt(selection.active).range.end);
  const isOffered = Boolean(search?.shown && !search.stale && isAtEnd);
  // With this, the key that would take one word of the ghost text moves the cursor, as it does elsewhere.
  await vscode.commands.executeCommand("setContext", "skyd.atGhostText", isOffered);
  if (isOffered && (change.kind === Keyboard || change.kind === Mouse)) {
    await vscode.commands.executeCommand("editor.action.inlineSuggest.trigger");
  }
}

/** Undoes the insertion of ghost text that has just been taken, so that its accept is one undo step. */
export async function takeBack(target: Target): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (target.ghost && editor?.document.uri.toString() === target.uri) {
    const before = editor.document.getText(new vscode.Range(new vscode.Position(0, 0), editor.selection.active));
    if (before.replaceAll("\r\n", "\n").endsWith(target.ghost)) {
      await vscode.commands.executeCommand("undo");
    }
  }
}
