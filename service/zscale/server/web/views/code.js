// How to call the version that is shown.

import { h } from "../dom.js";
import { snippet } from "../parts/code.js";
import { curlFile, curlRecord, python } from "../snippets.js";
import { groupsOf } from "../statistics.js";

export function code({ version }, { group }) {
  const label = version.options.group_by === null ? (group ?? groupsOf(version)[0]) : undefined;
  const promise = `These calls are pinned to version ${version.version}, so their results never change.`;
  return [
    h(
      "p",
      { class: "quiet" },
      promise,
      label !== undefined && ` They put every sample in the group “${label}”.`,
    ),
    snippet("curl, one record", curlRecord(version, group)),
    snippet("curl, a file", curlFile(version, group)),
    snippet("Python", python(version, group)),
  ];
}
