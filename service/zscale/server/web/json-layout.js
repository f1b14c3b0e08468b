// Giving a JSON answer the layout of the file that was sent.
// It is cut as text, since parsing would round long integers and reorder keys that are numbers.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|[[\]{}]/g;

/** {body, warnings}: the answer without the fields that the service put around the data. */
export async function inLayoutOf(file, answer, numericColumns) {
  const answered = membersOf(await answer.text());
  const sent = await textOf(file);
  const own = /^\s*\{/.test(sent) ? membersOf(sent) : new Map();
  const member = ([name, text]) => [
    name,
    name === "schema"
      ? schemaFor(text, answered.get("data"), numericColumns)
      : (answered.get(name) ?? text),
  ];
  const text = own.has("data") ? objectOf([...own].map(member)) : answered.get("data");
  return {
    body: new Blob([text], { type: answer.type }),
    warnings: JSON.parse(answered.get("warnings")),
  };
}

/**
 * The sent schema with a field for each column of the answer's `records`. pandas reads a table by
 * its schema, and would cut a feature of integers to whole numbers.
 */
function schemaFor(schema, records, numericColumns) {
  const [members, numeric] = [membersOf(schema), new Set(numericColumns)];
  const [record] = objectsIn(records);
  if (!members.has("fields") || !record) return schema;
  const nameOf = (field) => String(JSON.parse(field).name);
  const sent = new Map([...objectsIn(members.get("fields"))].map((each) => [nameOf(each), each]));
  const fields = [...membersOf(record)].map(([name, value]) => {
    const field = sent.get(name);
    if (numeric.has(name)) return JSON.stringify({ name, type: "number" });
    const wasNumber = field && ["integer", "number"].includes(JSON.parse(field).type);
    const isRestoredLabel = !field || (wasNumber && value.startsWith('"'));
    return isRestoredLabel ? JSON.stringify({ name, type: "any" }) : field;
  });
  return objectOf(members.set("fields", `[${fields.join(",")}]`));
}

function objectOf(members) {
  return `{${[...members].map(([name, text]) => `${JSON.stringify(name)}:${text}`).join(",")}}`;
}

/** The text of each object in a JSON list of objects. */
function* objectsIn(text) {
  let [depth, start] = [0, 0];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === "{" && depth++ === 0) start = index;
    if (token === "}" && --depth === 0) yield text.slice(start, index + 1);
  }
}

/** The text of each value in a JSON object, by name. */
function membersOf(text) {
  const members = new Map();
  let [depth, name, start] = [0, null, 0];
  for (const { 0: token, 1: colon, index } of text.matchAll(TOKEN)) {
    if (token === "[" || token === "{") depth++;
    if (token === "]" || token === "}") depth--;
    const isName = depth === 1 && colon;
    if (!isName && depth > 0) continue;
    if (name !== null) members.set(name, text.slice(start, index).trim().replace(/,$/, ""));
    if (isName) [name, start] = [JSON.parse(token.slice(0, -colon.length)), index + token.length];
  }
  return members;
}

function textOf(file) {
  if (!/\.gz$/i.test(file.name)) return file.text();
  return new Response(file.stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
