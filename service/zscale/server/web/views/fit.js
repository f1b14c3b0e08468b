// Fitting a dataset from a file.

import { addressOf, go } from "../address.js";
import { h, setChildren } from "../dom.js";
import { listed } from "../format.js";
import { carriedOptions } from "../forms/carried.js";
import { destination } from "../forms/destination.js";
import { checkbox, choice, names, otherOptions, text, values } from "../forms/fields.js";
import { writeOnce } from "../forms/once.js";
import { fieldGroup, queryOf, readingFields, reveal } from "../forms/options.js";
import { perFeature, recipeFields } from "../forms/recipe.js";
import { uploader } from "../forms/upload.js";
import { warnings } from "../parts/messages.js";

let form = null;

/** The page has one, so that what was typed in it outlasts a look at a dataset. */
export function fitForm() {
  return (form ??= uploader({ prompt: "Drop a file to fit it", isWrite: true, formFor }));
}

function formFor(file, run) {
  const id = idField(file);
  const description = text("description", "optional", "Description");
  const sketch = checkbox("quantiles", "Keep histograms", "This stores some of the file's values.");
  const [recipe, ownRecipes] = [recipeFields(), perFeature()];
  const reading = [
    names("exclude"),
    values("missing_values"),
    choice("formatted_numbers", [["true", "read $10, 5%, 1.2K"]]),
    names("strip", "a unit a line"),
    ...readingFields(),
  ];
  const others = otherOptions();
  const options = [description, sketch, ...recipe, ownRecipes, ...reading];
  const carriedNote = h("p", { class: "hint", role: "status" });

  const target = destination(id.input, (replaced) => {
    const carried = replaced ? carriedOptions(replaced) : {};
    const hasField = ([name]) => options.some((each) => each.name === name);
    const rest = Object.entries(carried).filter((entry) => !hasField(entry));
    for (const each of options) each.suggest(carried[each.name]);
    others.suggest(Object.fromEntries(rest));
    options.filter(({ name }) => name in carried).forEach(reveal);
    if (rest.length) reveal(others);
    setChildren(carriedNote, replaced && carriedInWords(replaced, Object.keys(carried)));
  });
  const fields = [id, ...target.fields, ...options, others];

  async function fit(send) {
    if (!(await target.look())) return null;
    const [datasetId, query] = [id.input.value, queryOf(fields)];
    const { body } = await writeOnce(datasetId, file, (headers) =>
      send("fit", query, headers),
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

  const onclick = () => id.input.form.checkValidity() && run(fit);
  return {
    fields,
    content: [
      h("div", { class: "fields pair" }, id.element, description.element),
      target.element,
      carriedNote,
      sketch.element,
      fieldGroup("Recipe", recipe, ownRecipes.element),
      fieldGroup("Options", [...reading, others]),
    ],
    buttons: h("button", { type: "submit", class: "primary", onclick }, "Fit"),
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

function carriedInWords({ version, n_groups: groups, options }, carried) {
  return [
    carried.length > 0 && `Filled in from v${version}, to keep or change: ${listed(carried, 20)}. `,
    groups > 0 &&
      options.group_by === null &&
      `The groups of v${version} were no column, so this version has none unless you set group_by.`,
  ];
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
