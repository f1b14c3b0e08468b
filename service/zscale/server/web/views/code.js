// How to call the version on show.

import { h } from "../dom.js";
import { snippet } from "../parts/code.js";
import { curlFile, curlRecord, python } from "../snippets.js";

export function code({ version }, { group }) {
  const promise = `These calls are pinned to version ${version.version}, so their results never change.`;
  return [
    h("p", { class: "quiet" }, promise),
    snippet("curl, one record", curlRecord(version, group)),
    snippet("curl, a file", curlFile(version)),
    snippet("Python", python(version, group)),
  ];
}
