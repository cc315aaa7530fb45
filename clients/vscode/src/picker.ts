// A list of every faster candidate in the open files. Moving through it previews them; Enter accepts.

import * as vscode from "vscode";
import type { Previews } from "./preview";
import { activeFirst, literal, type States, type Target } from "./state";

interface Item extends vscode.QuickPickItem {
  target: Target;
}

export async function pickCandidate(states: States, previews: Previews): Promise<Target | undefined> {
  const items: Item[] = activeFirst(states).flatMap(({ uri, searches }) =>
    searches.flatMap((search) =>
      search.candidates.map((each) => ({
        label: each.title,
        description: search.stale ? `${search.name} (stale)` : search.name,
        detail: literal(each.summary),
        target: { uri, ref: search.ref, candidateId: each.id },
      })),
    ),
  );
  if (!items.length) {
    void vscode.window.showInformationMessage("skyd has no faster candidate for an open file yet.");
    return undefined;
  }
  let showing: Promise<unknown> = Promise.resolve();
  const picked = await vscode.window.showQuickPick(items, {
    placeHolder: "Move to preview a candidate; Enter accepts it",
    matchOnDescription: true,
    onDidSelectItem: (item: Item) => {
      showing = showing.then(() => previews.show(item.target, { preserveFocus: true, preview: true }));
    },
  });
  await showing;
  await previews.closeAll();
  return picked?.target;
}
