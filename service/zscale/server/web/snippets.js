// Commands and code to copy. Users' text goes in only as a quoted literal.

import { key, root } from "./api.js";
import { digitsFor } from "./format.js";
import { featuresOf, groupsOf } from "./statistics.js";

const MOST_FEATURES = 12;
// Characters that JSON leaves as they are, but that a terminal or an editor hides or acts on.
const INVISIBLE = /[\u007f-\u009f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

export function firstFit() {
  const body = '{"dataset_id": "demo", "data": [[50, 2], [52, 4], [54, 6], [56, 8]]}';
  return curl("fit", `\\\n  --json ${shellWord(body)}`);
}

export function curlRecord(version, group) {
  const { record, options } = example(version, group, { nothing: "null", indent: "  " });
  const fields = [["dataset_id", literal(version.dataset_id)], ...options, ["data", record]];
  const lines = fields.map(([name, value]) => `  "${name}": ${value}`);
  return curl("transform", `--json ${shellWord(`{\n${lines.join(",\n")}\n}`)}`);
}

export function curlFile({ dataset_id, version, options }) {
  const type = options.feature_axis === null ? "csv" : "npy";
  const query = new URLSearchParams({ dataset_id, version });
  return curl(`transform?${query}`, `\\\n  --data-binary @data.${type} -o standardized.${type}`);
}

export function python(version, group) {
  const { record, options } = example(version, group, { nothing: "None", indent: "" });
  const id = literal(version.dataset_id);
  const keywords = options.map(([name, value]) => `${name}=${value}`).join(", ");
  return [
    "import zscale",
    "",
    `client = zscale.Client(${literal(root.slice(0, -1))})${key.get() ? "  # reads ZSCALE_API_KEY" : ""}`,
    `data = ${record}`,
    `scaled = client.transform(${id}, data, ${keywords})`,
    `restored = client.inverse(${id}, scaled, ${keywords})`,
    "",
    "# The same numbers in process, with no further calls",
    `scaler = client.pull(${id}, version=${version.version})`,
  ].join("\n");
}

/** A record of means, and the options that it needs, in text that suits JSON and Python alike. */
function example(version, group, { nothing, indent }) {
  const label = group ?? groupsOf(version)[0];
  const features = featuresOf(version, label).slice(0, MOST_FEATURES);
  const cells = features.map(({ name, mean, std }) => [
    name,
    mean === null ? nothing : Number(mean.toPrecision(digitsFor(mean, std))),
  ]);
  const options = [["version", version.version]];
  if (features.length < version.features.length) {
    options.push(["features", `[${features.map(({ name }) => literal(name)).join(", ")}]`]);
  }
  if (label !== undefined) {
    const column = version.options.group_by;
    if (column === null) options.push(["groups", `[${literal(label)}]`]);
    else cells.unshift([column, literal(label)]);
  }
  const lines = cells.map(([name, value]) => `    ${literal(name)}: ${value}`);
  return { record: `[{\n${lines.join(",\n")}\n${indent}}]`, options };
}

function curl(path, body) {
  const authorization = key.get() ? '-H "Authorization: Bearer $ZSCALE_API_KEY" ' : "";
  return `curl ${shellWord(root + path)} ${authorization}${body}`;
}

function literal(text) {
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(INVISIBLE, escaped);
}

function shellWord(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
