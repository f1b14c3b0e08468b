// Holding a file against a version: for its drift report, or to get it back standardized.

import { h } from "../dom.js";
import { bytes } from "../format.js";
import { checkbox, choice, otherOptions } from "../forms/fields.js";
import { fieldGroup, queryOf, readingFields } from "../forms/options.js";
import { uploader } from "../forms/upload.js";
import { inLayoutOf } from "../json-layout.js";
import { warnings } from "../parts/messages.js";
import { driftReport } from "./drift.js";

const LONGEST_JSON = 256e6; // in bytes; a browser's strings end at about twice that
const NOT_CSV = /\.(json|ndjson|jsonl|arrows?|feather|ipc|parquet|pq|npy|npz)(\.gz)?$/i;
const NOT_TRAFFIC = ["monitor", "false"]; // a file that is tried out must not set off an alert
const KEPT_FORMS = 5;

const forms = new Map();

/** The last few are kept, so that Back finds a report as it was left. */
export function fileForm(version) {
  const name = `${version.dataset_id} ${version.version}`;
  const prompt = `Drop a file to check it for drift, or to standardize it with v${version.version}`;
  const form =
    forms.get(name) ?? uploader({ prompt, formFor: (...given) => formFor(version, ...given) });
  forms.delete(name);
  forms.set(name, form);
  if (forms.size > KEPT_FORMS) forms.delete(forms.keys().next().value);
  return form;
}

function formFor(version, file, run) {
  const options = [
    ...readingFields(),
    choice("unseen_group", ["error", "pooled"]),
    choice("absent", ["error", "missing"]),
    otherOptions(),
  ];
  const escape = checkbox(
    "escape_formulas",
    "Escape formulas",
    "Text that a spreadsheet would run gets a ' before it, which is removed when a file is read.",
    true,
  );
  const fields = NOT_CSV.test(file.name) ? options : [...options, escape];
  const baseline = version.n_partitions > 0 ? [choice("baseline", ["rows", "partitions"])] : [];
  const pinned = [
    ["dataset_id", version.dataset_id],
    ["version", version.version],
  ];

  async function drift(send) {
    const { body } = await send("drift", [...pinned, ...queryOf([...baseline, ...fields])]);
    return driftReport(JSON.parse(await body.text()), version);
  }

  async function standardize(send) {
    const answer = await send("transform", [...pinned, NOT_TRAFFIC, ...queryOf(fields)]);
    const isJson =
      answer.body.type.startsWith("application/json") && answer.body.size <= LONGEST_JSON;
    const result = isJson ? await inLayoutOf(file, answer.body, version.features) : answer;
    const link = download(result.body, downloadName(file.name, version));
    return [
      h("p", { class: "message success" }, "Standardized: ", link, `, ${bytes(result.body.size)}.`),
      warnings(result.warnings),
    ];
  }

  return {
    fields: [...baseline, ...fields],
    content: [
      fields.includes(escape) && escape.element,
      fieldGroup("Options", [...baseline, ...options]),
    ],
    buttons: [
      h(
        "button",
        { type: "submit", class: "primary", onclick: () => run(drift) },
        "Check for drift",
      ),
      h("button", { type: "button", onclick: () => run(standardize) }, "Download standardized"),
    ],
  };
}

/** Starts a download, and gives a link that starts it again. */
function download(blob, name) {
  const link = h("a", { href: "#", download: name, onclick }, name);

  function onclick() {
    const address = (link.href = URL.createObjectURL(blob));
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
  }

  link.click();
  return link;
}

/** The answer has the file's format, but is never compressed. */
function downloadName(fileName, { version }) {
  return fileName.replace(/\.gz$/i, "").replace(/(\.\w+)?$/, `.standardized-v${version}$1`);
}
