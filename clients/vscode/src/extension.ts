// The server carries the whole flow. This adds commands, a diff, a picker and a status bar item to it.

import * as vscode from "vscode";
import type { Middleware } from "vscode-languageclient/node";
import { offerToAgents } from "./agents";
import * as ghost from "./ghost";
import { pickCandidate } from "./picker";
import { Previews } from "./preview";
import { Server } from "./server";
import { settingsFor } from "./settings";
import { type States, searchFor, type Target } from "./state";
import { StatusBar } from "./status";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const states: States = new Map();
  const previews = new Previews(states);
  const status = new StatusBar(states);

  const middleware: Middleware = {
    executeCommand: async (command, args, next) => {
      if (command === "skyd.preview" && args[0] && (await previews.show(args[0]))) {
        return;
      }
      if (command === "skyd.accept" && args[0]?.ghost) {
        await ghost.takeBack(args[0]);
      }
      await next(command, args);
      if (command === "skyd.next") {
        await ghost.show(states, args[0]);
      }
    },
    didClose: (document, next) => {
      states.delete(document.uri.toString());
      status.update();
      return next(document);
    },
    workspace: {
      configuration: ({ items }) =>
        Promise.all(items.map(({ scopeUri }) => settingsFor(scopeUri ? vscode.Uri.parse(scopeUri) : undefined))),
    },
  };
  const running = new Server(middleware, (state) => {
    states.set(state.uri, state);
    status.update();
    void previews.closeWithdrawn(state);
  });
  server = running;

  async function evolve(withCall: boolean): Promise<void> {
    const target = (await leavePreview()) ?? atCursor();
    if (target && (await running.ensure())) {
      await vscode.commands.executeCommand("skyd.evolve", { ...target, ask: withCall });
    }
  }

  async function profile(): Promise<void> {
    const target = atCursor();
    if (target && (await running.ensure())) {
      await vscode.commands.executeCommand("skyd.profile", target);
    }
  }

  /** In a preview, the function that it shows. */
  async function leavePreview(): Promise<Target | undefined> {
    const previewed = previews.active();
    const search = previewed && searchFor(states, previewed);
    if (!previewed || !search) {
      return undefined;
    }
    await previews.closeAll();
    await vscode.window.showTextDocument(vscode.Uri.parse(previewed.uri));
    return { uri: previewed.uri, line: search.first };
  }

  async function accept(target: Target | undefined): Promise<void> {
    if (target) {
      await previews.closeAll();
      await vscode.window.showTextDocument(vscode.Uri.parse(target.uri));
      await vscode.commands.executeCommand("skyd.accept", target);
    }
  }

  context.subscriptions.push(
    status,
    previews.register(),
    ...offerToAgents(),
    vscode.window.onDidChangeActiveTextEditor(() => status.update()),
    vscode.window.onDidChangeTextEditorSelection((change) => ghost.offer(states, change)),
    vscode.commands.registerCommand("skyd.evolveFunction", () => evolve(false)),
    vscode.commands.registerCommand("skyd.evolveWithCall", () => evolve(true)),
    vscode.commands.registerCommand("skyd.profileFile", profile),
    vscode.commands.registerCommand("skyd.pickCandidate", async () => accept(await pickCandidate(states, previews))),
    vscode.commands.registerCommand("skyd.acceptPreviewed", () => accept(previews.active())),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("skyd.path")) {
        await running.stop();
        await running.ensure();
      }
    }),
  );
  void running.ensure();
}

function atCursor(): Target | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor && { uri: editor.document.uri.toString(), line: editor.selection.active.line };
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
