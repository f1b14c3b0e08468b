// Commands and code to copy. Users' text goes in only as a quoted literal.

import { key, labelInQuery, root } from "./api.js";
import { digitsFor } from "./format.js";
import { inDataUnits, methodOf } from "./recipes.js";
import { featuresOf, groupsOf } from "./statistics.js";

const MAX_FEATURES = 12;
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

export function curlFile(version, group) {
  const { feature_axis: axis, group_by: column } = version.options;
  const hasVectors = version.schema.some(
    (each) => each.type === "vector" && each.role === "feature",
  );
  const tableType = hasVectors ? "parquet" : "csv";
  const type = axis === null ? tableType : "npy";
  const query = new URLSearchParams({ dataset_id: version.dataset_id, version: version.version });
  const label = group ?? groupsOf(version)[0];
  if (label !== undefined && column === null) {
    query.set("groups", labelInQuery(label));
  }
  const result = `standardized.${type}`;
  const lines = [
    curl(`transform?${query}`, `\\\n  --data-binary @data.${type} -o ${result} ||`),
    `  (cat ${result} >&2; rm ${result}; false)`,
  ];
  return lines.join("\n");
}

export function python(version, group) {
  const { record, options, isInvertible } = example(version, group, {
    nothing: "None",
    indent: "",
  });
  const id = literal(version.dataset_id);
  const keywords = options.map(([name, value]) => `${name}=${value}`).join(", ");
  return [
    "import zscale",
    "",
    `client = zscale.Client(${literal(root.slice(0, -1))})${key.get() ? "  # reads ZSCALE_API_KEY" : ""}`,
    `data = ${record}`,
    `scaled = client.transform(${id}, data, ${keywords})`,
    ...(isInvertible ? [`restored = client.inverse(${id}, scaled, ${keywords})`] : []),
    "",
    "# The same numbers in process, with no further calls",
    `scaler = client.pull(${id}, version=${version.version})`,
  ].join("\n");
}

/** A record of typical values, and the options that it needs, in text that suits JSON and Python alike. */
function example(version, group, { nothing, indent }) {
  const label = group ?? groupsOf(version)[0];
  const all = featuresOf(version, label);
  const withValues = all.filter((feature) => typicalValue(feature) !== null);
  const features = (withValues.length ? withValues : all).slice(0, MAX_FEATURES);
  const cells = features.map((feature) => [feature.name, typicalValue(feature) ?? nothing]);
  const options = [["version", version.version]];
  if (features.length < version.features.length) {
    options.push(["features", `[${features.map(({ name }) => literal(name)).join(", ")}]`]);
  }
  if (label !== undefined) {
    const columns = version.options.group_by;
    if (columns === null) options.push(["groups", `[${literal(label)}]`]);
    else cells.unshift(...labelCells(columns, label));
  }
  const lines = cells.map(([name, value]) => `    ${literal(name)}: ${value}`);
  const isInvertible = features.every((each) => each.gamma !== 0 && methodOf(each) !== "frequency");
  return { record: `[{\n${lines.join(",\n")}\n${indent}}]`, options, isInvertible };
}

/** The most frequent label; or the mean in the data's units, with no more digits than matter. */
function typicalValue({ mean, std, recipe, categories }) {
  const [mostFrequent] = Object.entries(categories ?? {}).sort(([, a], [, b]) => b - a);
  if (mostFrequent) return literal(mostFrequent[0]);
  if (mean === null) return null;
  const [value, above] = [mean, mean + std].map((each) => inDataUnits(each, recipe));
  return Number(value.toPrecision(digitsFor(value, above - value)));
}

/** The label of several columns is theirs joined by "/", with "\" as an escape. */
function labelCells(columns, label) {
  if ([columns].flat().length === 1) return [[[columns].flat()[0], literal(label)]];
  const parts = label.match(/(?:\\.|[^\\/])+/gs).map((part) => part.replace(/\\(.)/gs, "$1"));
  return columns.map((name, index) => [name, literal(parts[index])]);
}

function curl(path, body) {
  const authorization = key.get() ? '-H "Authorization: Bearer $ZSCALE_API_KEY" ' : "";
  return `curl --fail-with-body ${shellWord(root + path)} ${authorization}${body}`;
}

function literal(text) {
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(INVISIBLE, escaped);
}

function shellWord(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
