// The side-by-side diff of a function and a candidate, with the evidence below the candidate.

import * as vscode from "vscode";
import { type State, type States, searchFor, type Target } from "./state";

const SCHEME = "skyd";

export class Previews implements vscode.TextDocumentContentProvider {
  private readonly texts = new Map<string, string>();

  constructor(private readonly states: States) {}

  register(): vscode.Disposable {
    // A comment's own colour is hard to read on that of added lines.
    const plain = vscode.window.createTextEditorDecorationType({ color: new vscode.ThemeColor("editor.foreground") });
    return vscode.Disposable.from(
      plain,
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.window.onDidChangeVisibleTextEditors((editors) => {
        for (const editor of editors.filter(({ document }) => document.uri.scheme === SCHEME)) {
          editor.setDecorations(plain, [evidenceIn(editor.document)]);
        }
      }),
    );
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
    const sides = [
      side("original", candidate.original),
      side(candidate.id, `${candidate.source}\n${candidate.evidence}`),
    ];
    await vscode.commands.executeCommand("vscode.diff", ...sides, `${search.name} ↔ ${candidate.title}`, options);
    return true;
  }

  /** The candidate in the preview that is in front. */
  active(): Target | undefined {
    return previewed(vscode.window.tabGroups.activeTabGroup.activeTab);
  }

  async closeAll(): Promise<void> {
    await close(() => true);
  }

  /** A preview must not go on calling a candidate faster once that has been withdrawn. */
  async closeWithdrawn({ uri, searches }: State): Promise<void> {
    const offered = (target: Target) =>
      searches.some(
        (search) => search.ref === target.ref && search.candidates.some(({ id }) => id === target.candidateId),
      );
    await close((target) => target.uri === uri && !offered(target));
  }
}

/** The comments that end a preview. */
function evidenceIn(document: vscode.TextDocument): vscode.Range {
  let first = document.lineCount - 1;
  while (first > 0 && document.lineAt(first - 1).text.startsWith("#")) {
    first -= 1;
  }
  return new vscode.Range(first, 0, document.lineCount - 1, 0);
}

async function close(wanted: (target: Target) => boolean): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((each) => each.tabs);
  await vscode.window.tabGroups.close(
    tabs.filter((tab) => {
      const target = previewed(tab);
      return target && wanted(target);
    }),
  );
}

function previewed(tab: vscode.Tab | undefined): Target | undefined {
  const input = tab?.input;
  const isOurs = input instanceof vscode.TabInputTextDiff && input.modified.scheme === SCHEME;
  return isOurs ? JSON.parse(input.modified.query) : undefined;
}
