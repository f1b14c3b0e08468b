// Holding a file against a version: for its drift report, or to get it back standardized.

import { h } from "../dom.js";
import { bytes } from "../format.js";
import { warnings } from "../parts/messages.js";
import { APPLY_OPTIONS } from "../parts/options.js";
import { uploader } from "../parts/upload.js";
import { driftReport } from "./drift.js";

const LONGEST_JSON = 256e6; // in bytes; a browser's strings end at about twice that

let lastDownload = null;

export function trying(version) {
  const query = { dataset_id: version.dataset_id, version: version.version };

  async function drift(send) {
    const { body } = await send("drift", query);
    return driftReport(JSON.parse(await body.text()), version);
  }

  async function standardize(send, file) {
    const answer = await send("transform", query);
    const name = downloadName(file.name, version);
    URL.revokeObjectURL(lastDownload);
    lastDownload = URL.createObjectURL(answer.body);
    const link = h("a", { href: lastDownload, download: name }, name);
    link.click();
    return [
      h("p", { class: "message success" }, "Standardized: ", link, `, ${bytes(answer.body.size)}.`),
      warnings(await warningsOf(answer)),
    ];
  }

  return uploader({
    prompt: `Drop a file to check it for drift, or to standardize it with v${version.version}`,
    options: APPLY_OPTIONS,
    formFor: (file, run) => ({
      buttons: [
        h(
          "button",
          { type: "submit", class: "primary", onclick: () => run(drift) },
          "Check for drift",
        ),
        h(
          "button",
          { type: "button", onclick: () => run((send) => standardize(send, file)) },
          "Download standardized",
        ),
      ],
    }),
  });
}

async function warningsOf({ body, warnings: inHeader }) {
  const isJson = body.type.startsWith("application/json") && body.size <= LONGEST_JSON;
  return isJson ? JSON.parse(await body.text()).warnings : inHeader;
}

/** The answer has the file's format, but is never compressed. */
function downloadName(fileName, { version }) {
  return fileName.replace(/\.gz$/i, "").replace(/(\.\w+)?$/, `.standardized-v${version}$1`);
}
