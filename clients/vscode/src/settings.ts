// The settings that go to the server, and the interpreter that the workspace has selected.

import { homedir } from "node:os";
import * as vscode from "vscode";

interface PythonApi {
  environments: { getActiveEnvironmentPath(resource?: vscode.Uri): { path: string } };
}

// By name only: a workspace's settings.json may hold keys that it has no right to, such as the sandbox.
const SHARED = ["model", "evaluations", "time", "cost", "tokens", "parallel", "tests", "tolerance", "setup"];

export async function settingsFor(resource: vscode.Uri | undefined): Promise<Record<string, unknown>> {
  const settings = vscode.workspace.getConfiguration("skyd", resource);
  return {
    ...Object.fromEntries(SHARED.map((key) => [key, settings.get(key)])),
    "api-base": usersOwn("apiBase"),
    env: usersOwnList("env"),
    "allow-connect": usersOwnList("allowConnect"),
    python: usersOwn("python") || (await selectedPython(resource)),
  };
}

/** A cloned repository must not be able to say what runs, or where keys are sent. */
export function usersOwn(key: string): string | undefined {
  return vscode.workspace.getConfiguration("skyd").inspect<string>(key)?.globalValue?.trim();
}

/** Nor may it pass on the user's variables, or open a way to a server. */
function usersOwnList(key: string): string[] | undefined {
  const entries = vscode.workspace.getConfiguration("skyd").inspect<string[]>(key)?.globalValue;
  return entries?.length ? entries : undefined;
}

async function selectedPython(resource: vscode.Uri | undefined): Promise<string | undefined> {
  const api = await vscode.extensions.getExtension<PythonApi>("ms-python.python")?.activate();
  const path = api?.environments.getActiveEnvironmentPath(resource).path;
  // With nothing selected, the Python extension answers with this bare word.
  return path === "python" ? undefined : path;
}

export function skydCommand(): string {
  return (usersOwn("path") || "skyd").replace(/^~(?=\/)/, homedir());
}
