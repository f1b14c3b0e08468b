// Fitting a dataset from a file.

import { addressOf, go } from "../address.js";
import { findDataset } from "../api.js";
import { h } from "../dom.js";
import { FIT_OPTIONS, field } from "../parts/options.js";
import { uploader } from "../parts/upload.js";

export function fitting() {
  return uploader({ prompt: "Drop a file to fit a new dataset", options: FIT_OPTIONS, formFor });
}

function formFor(file, run) {
  const idInput = h("input", {
    type: "text",
    value: suggestedId(file.name),
    required: true,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}",
    title: "Letters, digits, '.', '_' and '-', such as risk.loans",
    spellcheck: "false",
  });
  const description = h("input", { type: "text", placeholder: "optional" });
  const sketch = h("input", { type: "checkbox" });

  // With `expected_version`, the service refuses if the dataset is not as the user was told.
  async function fit(send, id, latest) {
    const query = { dataset_id: id, expected_version: latest };
    if (description.value) query.description = description.value;
    if (sketch.checked) query.quantiles = true;
    const { body } = await send("fit", query);
    const { version } = JSON.parse(await body.text());
    if (idInput.isConnected) go({ id, version });
  }

  async function fitIfNew(send) {
    const id = idInput.value;
    const existing = await findDataset(id);
    if (!existing) return fit(send, id, 0);
    const latest = existing.latest_version;
    const question = h(
      "div",
      { class: "message warning stack", role: "alert" },
      h(
        "p",
        h("a", { href: addressOf({ id }) }, id),
        ` already exists, at version ${latest}. Choose another id, or add a version from this file `,
        "alone. Callers that follow the latest version would then get new numbers.",
      ),
      h(
        "p",
        h(
          "button",
          { type: "button", onclick: () => run((again) => fit(again, id, latest)) },
          `Add a version to ${id}`,
        ),
      ),
    );
    idInput.addEventListener("input", () => question.remove(), { once: true });
    return question;
  }

  const onclick = () => idInput.checkValidity() && run(fitIfNew);
  return {
    fields: [
      h(
        "div",
        { class: "fields pair" },
        field("Dataset id", idInput),
        field("Description", description),
      ),
      h(
        "label",
        { class: "check" },
        sketch,
        h(
          "span",
          "Keep histograms. ",
          h("span", { class: "quiet" }, "This stores some of the file's values."),
        ),
      ),
    ],
    buttons: h("button", { type: "submit", class: "primary", onclick }, "Fit"),
  };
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
