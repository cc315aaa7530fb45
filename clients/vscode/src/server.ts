// Starts `skyd lsp`, and says what to do if it cannot be started.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { LanguageClient, type Middleware, type StaticFeature } from "vscode-languageclient/node";
import { askForCall, showProblem } from "./messages";
import { skydCommand } from "./settings";
import type { State } from "./state";

const WANTS_STATE: StaticFeature = {
  fillClientCapabilities: (capabilities) => {
    capabilities.experimental = {
      skydState: true,
      skydGuardsSettings: true,
      skydButtons: true,
      skydAsksForCalls: true,
    };
  },
  initialize: () => {},
  getState: () => ({ kind: "static" }),
  clear: () => {},
};

export class Server {
  private client: Promise<LanguageClient | undefined> = Promise.resolve(undefined);

  constructor(
    private readonly middleware: Middleware,
    private readonly onState: (state: State) => void,
  ) {}

  /** Whether it runs. If it did not, it is tried again, as the user may have installed skyd since. */
  async ensure(): Promise<boolean> {
    this.client = this.client.then((client) => (client?.isRunning() ? client : this.start()));
    return (await this.client) !== undefined;
  }

  async stop(): Promise<void> {
    this.client = this.client.then(async (client) => void (await client?.dispose()));
    await this.client;
  }

  private async start(): Promise<LanguageClient | undefined> {
    const command = skydCommand();
    try {
      await promisify(execFile)(command, ["lsp", "--help"]);
      const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "python" }));
      const options = { documentSelector, middleware: this.middleware };
      const client = new LanguageClient("skyd", "skyd", { command, args: ["lsp"] }, options);
      client.registerFeature(WANTS_STATE);
      client.onNotification("skyd/state", this.onState);
      client.onNotification("skyd/problem", showProblem);
      client.onRequest("skyd/askForCall", askForCall);
      await client.start();
      return client;
    } catch (error) {
      void sayMissing(command, (error as NodeJS.ErrnoException).code === "ENOENT");
      return undefined;
    }
  }
}

async function sayMissing(command: string, isAbsent: boolean): Promise<void> {
  const cause = isAbsent ? `Cannot find "${command}". Install skyd` : `Cannot run "${command} lsp". Upgrade skyd`;
  if (await vscode.window.showErrorMessage(`${cause}, or set skyd.path to its full path.`, "Open Settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "skyd.path");
  }
}
