// Offers `skyd mcp` to the editor's coding agent, once for each folder of the workspace.

import * as vscode from "vscode";
import { skydCommand } from "./settings";

/** What VS Code has had since 1.101. The extension also runs in older ones, and in editors that are built on them. */
interface WithMcp {
  lm?: {
    registerMcpServerDefinitionProvider?(
      id: string,
      provider: { onDidChangeMcpServerDefinitions: vscode.Event<void>; provideMcpServerDefinitions(): unknown[] },
    ): vscode.Disposable;
  };
  McpStdioServerDefinition: new (label: string, command: string, args: string[]) => unknown;
}

export function offerToAgents(): vscode.Disposable[] {
  const editor = vscode as unknown as WithMcp;
  if (!editor.lm?.registerMcpServerDefinitionProvider) {
    return [];
  }

  function servers(): unknown[] {
    const folders = (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === "file");
    return folders.map(({ name, uri }) => {
      const label = folders.length > 1 ? `skyd (${name})` : "skyd";
      return new editor.McpStdioServerDefinition(label, skydCommand(), ["mcp", uri.fsPath]);
    });
  }

  const changed = new vscode.EventEmitter<void>();
  return [
    changed,
    vscode.workspace.onDidChangeWorkspaceFolders(() => changed.fire()),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("skyd.path") && changed.fire()),
    editor.lm.registerMcpServerDefinitionProvider("skyd", {
      onDidChangeMcpServerDefinitions: changed.event,
      provideMcpServerDefinitions: servers,
    }),
  ];
}
