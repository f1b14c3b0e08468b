// Sends a file to a version: for its drift report, or to get it back standardized or inverted.

import { h } from "../dom.js";
import { bytes } from "../format.js";
import { checkbox, choice, label, names, otherOptions, values } from "../forms/fields.js";
import { fieldGroup, queryOf, readingFields } from "../forms/options.js";
import { uploader } from "../forms/upload.js";
import { inLayoutOf } from "../json-layout.js";
import { warnings } from "../parts/messages.js";
import { groupsOf } from "../statistics.js";
import { driftReport } from "./drift.js";

const LONGEST_JSON = 256e6; // in bytes; a browser's strings end at about twice that
const NOT_CSV = /\.(json|ndjson|jsonl|arrows?|feather|ipc|parquet|pq|npy|npz)(\.gz)?$/i;
const NOT_TRAFFIC = ["monitor", "false"]; // a file that is tried out must not set off an alert
const KEPT_FORMS = 5;

const forms = new Map();

/** The last few are kept, so that Back finds a report as it was left. */
export function fileForm(version) {
  const name = `${version.dataset_id} ${version.version}`;
  const prompt = `Drop a file to check it for drift, or to standardize or invert it with v${version.version}`;
  const form =
    forms.get(name) ??
    uploader({ prompt, formFor: (file, { run }) => formFor(version, file, run) });
  forms.delete(name);
  forms.set(name, form);
  if (forms.size > KEPT_FORMS) forms.delete(forms.keys().next().value);
  form.reopen();
  return form;
}

function formFor(version, file, run) {
  const labels = version.options.group_by === null ? groupsOf(version) : [];
  const group = labels.length > 0 && label("groups", labels, "Group");
  const options = [
    ...readingFields(),
    choice("unseen_group", ["error", "pooled"]),
    choice("absent", ["error", "missing"]),
    otherOptions(),
  ];
  const escape =
    !NOT_CSV.test(file.name) &&
    checkbox(
      "escape_formulas",
      "Escape formulas",
      "Text that a spreadsheet would run gets a ' before it, which is removed when a file is read.",
      true,
    );
  const fields = [group, ...options, escape].filter(Boolean);
  // Each route refuses the options of the others.
  const forDrift = version.n_partitions ? [choice("baseline", ["auto", "rows", "partitions"])] : [];
  const forInverse = [names("exclude")];
  const forTransform = [...forInverse, values("missing_values")];
  if (version.categories) forTransform.push(choice("unseen_category", ["error", "other"]));
  const pinned = [
    ["dataset_id", version.dataset_id],
    ["version", version.version],
  ];

  async function drift(send) {
    const { body } = await send("drift", [...pinned, ...queryOf([...forDrift, ...fields])]);
    return driftReport(JSON.parse(await body.text()), version);
  }

  async function standardize(send) {
    const query = [...pinned, NOT_TRAFFIC, ...queryOf([...forTransform, ...fields])];
    return offer(await send("transform", query), "Standardized", version.outputs);
  }

  async function invert(send) {
    const numeric = version.features.filter(
      (name) => !Object.hasOwn(version.categories ?? {}, name),
    );
    const query = [...pinned, ...queryOf([...forInverse, ...fields])];
    return offer(await send("inverse", query), "Inverted", numeric);
  }

  async function offer(answer, title, numericColumns) {
    const { type, size } = answer.body;
    const isJson = type.startsWith("application/json") && size <= LONGEST_JSON;
    const result = isJson ? await inLayoutOf(file, answer.body, numericColumns) : answer;
    const suffix = `${title.toLowerCase()}-v${version.version}`;
    const link = download(result.body, downloadName(file.name, suffix));
    return [
      h("p", { class: "message success" }, `${title}: `, link, `, ${bytes(result.body.size)}.`),
      warnings(result.warnings),
    ];
  }

  const button = (text, task, attributes = { type: "button" }) =>
    h("button", { ...attributes, onclick: () => run(task) }, text);
  return {
    fieldsFor: () => [...forDrift, ...forTransform, ...fields],
    content: [
      group && h("div", { class: "fields pair" }, group.element),
      escape && escape.element,
      fieldGroup("Options", [...forDrift, ...forTransform, ...options]),
    ],
    buttons: [
      button("Check for drift", drift, { type: "submit", class: "primary" }),
      button("Download standardized", standardize),
      button("Download inverted", invert),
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

/** The answer has the file's format, but is never compressed, and is CSV for a workbook. */
function downloadName(fileName, suffix) {
  const name = fileName.replace(/\.gz$/i, "").replace(/\.xls[xm]?$/i, ".csv");
  return name.replace(/(\.\w+)?$/, `.${suffix}$1`);
}
