// The form that fits a dataset from a file.

import { addressOf, go } from "../address.js";
import { h } from "../dom.js";
import { columnPicker } from "../forms/columns.js";
import { destination } from "../forms/destination.js";
import { checkbox, choice, label, names, otherOptions, text, values } from "../forms/fields.js";
import { writeOnce } from "../forms/idempotency.js";
import { fieldGroup, queryOf, readingFields } from "../forms/options.js";
import { preview } from "../forms/preview.js";
import { recipeFields } from "../forms/recipe.js";
import { uploader } from "../forms/upload.js";
import { warnings } from "../parts/messages.js";

let form = null;

/** The page has only one, so that what was typed in it outlasts a look at a dataset. */
export function fitForm() {
  form ??= uploader({ prompt: "Drop a file to fit it", isWrite: true, formFor });
  form.reopen();
  return form;
}

function formFor(file, { run, showError }) {
  const id = idField(file);
  const description = text("description", "optional", "Description");
  const sketch = checkbox("quantiles", "Keep histograms", "This stores some of the file's values.");
  const recipe = recipeFields();
  const reading = [
    names("exclude"),
    values("missing_values"),
    choice("formatted_numbers", [
      ["true", "read $10, 5%, 1.2K"],
      ["false", "plain numbers only"],
    ]),
    names("strip"),
    ...readingFields(),
    label("groups"),
    otherOptions(),
  ];
  const columns = columnPicker();
  const optionFields = [description, sketch, ...recipe, ...reading];

  // Of the recipe, only `categorical` changes which columns are features.
  const previewed = [...recipe.filter(({ name }) => name === "categorical"), ...reading];
  const dryRun = preview(file, {
    queryFor() {
      const mode = target.mode();
      if (!mode || mode === "append") return null; // an append has the columns of its version
      try {
        return [...queryOf([id, target.partition, ...previewed]), ["mode", mode]];
      } catch {
        return null; // Fit says what is wrong with the fields
      }
    },
    onAnswer: columns.show,
    onError: (error) => showError(error, { focus: false }),
  });
  const target = destination(id.input, (template) => {
    const inherited = { ...template?.options, description: template?.description };
    for (const each of optionFields) each.inherit?.(inherited[each.name], template?.version);
    if (target.mode() === "append") columns.show(null);
    dryRun.update();
  });
  const fields = [id, ...target.fields, ...optionFields];

  async function query() {
    const settled = dryRun.settle(columns.hasPicks());
    // The table's lists of columns already hold those that were typed before its preview.
    const isCurrent = columns.hasPicks() && (await settled);
    const replaced = isCurrent ? columns.rolePairs().map(([name]) => name) : [];
    return queryOf([...fields.filter(({ name }) => !replaced.includes(name)), columns]);
  }

  async function fit(send) {
    if (!(await target.look())) return null;
    const [datasetId, pairs] = [id.input.value, await query()];
    const { body } = await writeOnce(datasetId, file, (headers) =>
      send("fit", pairs, headers),
    ).catch(explain);
    const answer = JSON.parse(await body.text());
    const place = { id: datasetId, version: answer.version };
    const link = h("a", { href: addressOf(place) }, `${datasetId} v${answer.version}`);
    if (!(await target.hasChanged().catch(() => true))) {
      return [
        h("p", { class: "message success" }, "Nothing changed: ", link, " stays."),
        warnings(answer.warnings),
      ];
    }
    if (id.input.isConnected) go(place);
    return h("p", { class: "message success" }, "Stored as ", link, ".");
  }

  async function explain(error) {
    if (error.status !== 409 || !(await target.hasChanged())) throw error;
    throw new Error(`${id.input.value} changed meanwhile, so nothing was stored. Choose again.`);
  }

  id.input.addEventListener("input", () => showError(null));
  for (const { input } of [target.partition, ...previewed]) {
    input.addEventListener("input", dryRun.updateSoon);
  }
  const onclick = () => id.input.form.checkValidity() && run(fit);
  return {
    // A column's own list comes first, and so stands in for the field of all features.
    fieldsFor: (message) => [...columns.fieldsNamedIn(message), ...fields],
    onKeyChange: target.reset,
    onClose: dryRun.cancel,
    content: [
      h("div", { class: "fields pair" }, id.element, description.element),
      target.element,
      sketch.element,
      fieldGroup("Recipe for all features", recipe),
      fieldGroup("Options", reading),
      columns.element,
    ],
    buttons: [h("button", { type: "submit", class: "primary", onclick }, "Fit"), dryRun.element],
  };
}

function idField(file) {
  const id = text("dataset_id", null, "Dataset id");
  Object.assign(id.input, {
    value: suggestedId(file.name),
    required: true,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}",
    title: "Letters, digits, '.', '_' and '-', such as risk.loans",
  });
  return id;
}

function suggestedId(fileName) {
  const stem = fileName
    .replace(/(\.\w+)?(\.gz)?$/i, "")
    .normalize("NFD")
    .replace(/\p{M}/gu, "");
  return stem
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, 128);
}
