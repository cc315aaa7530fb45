// What the server asks of the user: an example call, or a click on the button that mends a failure.

import * as vscode from "vscode";
import type { Target } from "./state";

export interface CallQuestion {
  name: string;
  reason: string;
  call: string;
}

export interface Problem {
  message: string;
  isError: boolean;
  buttons: { title: string; setting?: string; command?: string; target?: Target }[];
}

/** Null if the user cancels. */
export async function askForCall({ name, reason, call }: CallQuestion): Promise<string | null> {
  const answer = await vscode.window.showInputBox({
    title: `An example call of ${name}`,
    prompt: reason,
    value: call,
    valueSelection: [call.length, call.length],
    ignoreFocusOut: true,
  });
  return answer?.trim() || null;
}

/** A message that has buttons is shown whole, where any other is cut to one line. */
export async function showProblem({ message, isError, buttons }: Problem): Promise<void> {
  const show = isError ? vscode.window.showErrorMessage : vscode.window.showWarningMessage;
  const chosen = await show(message, ...(buttons.length ? buttons : [{ title: "OK" } as Problem["buttons"][number]]));
  if (chosen?.setting) {
    await vscode.commands.executeCommand("workbench.action.openSettings", chosen.setting);
  } else if (chosen?.command) {
    await vscode.commands.executeCommand(chosen.command, chosen.target);
  }
}
