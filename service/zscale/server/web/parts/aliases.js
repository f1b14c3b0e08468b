// Buttons that move an alias, after a question.

import { currentPlace, go } from "../address.js";
import { findDataset, request } from "../api.js";
import { confirmedButton } from "./confirmation.js";

/** Points `alias` at `version`. `from` is its target as the page shows it, or 0 for a new alias. */
export function moveButton(text, { id, alias, from, version, note = () => null }, attributes) {
  const question = `Callers of ${alias} will get v${version} instead of v${from}.`;
  const act = () => moveAlias(id, alias, from, { version, note: note() });
  return confirmedButton(text, attributes, question, act);
}

export function rollbackButton({ id, alias, from, note = () => null }, attributes) {
  const question = `Callers of ${alias} will get the version that it had before v${from}.`;
  const act = () => moveAlias(id, alias, from, { rollback: true, note: note() });
  return confirmedButton("Roll back", attributes, question, act);
}

/** Moves an alias if it still points at `from`, and then reloads the view. */
export async function moveAlias(id, alias, from, body) {
  const path = `datasets/${id}/aliases/${encodeURIComponent(alias)}`;
  const place = currentPlace();
  try {
    const moved = await (
      await request("PUT", path, {}, { ...body, expected_version: from })
    ).json();
    go(place, { tone: "success", text: `${alias} now points at v${moved.version}.` });
  } catch (error) {
    if (error.status !== 409) throw error;
    const { aliases } = await findDataset(id);
    const target = Object.hasOwn(aliases, alias) ? aliases[alias] : 0;
    if (target === from) throw error;
    const now = target ? `already points at v${target}` : "has been removed";
    go(place, { tone: "warning", text: `Nothing was changed: ${alias} ${now}.` });
  }
}

/** [alias, version] pairs, with `default` first. */
export function aliasesOf({ aliases }) {
  return Object.entries(aliases).sort(([a], [b]) => (b === "default") - (a === "default"));
}
