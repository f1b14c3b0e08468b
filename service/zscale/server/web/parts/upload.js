// Choosing or dropping a file, and sending it with options while showing how far it has got.

import { post } from "../api.js";
import { h, setChildren } from "../dom.js";
import { bytes, fixed } from "../format.js";
import { failure } from "./messages.js";
import { optionFields } from "./options.js";

const FORMATS = "CSV, JSON, NDJSON, Parquet, Arrow, npy or npz";

/**
 * `formFor(file, run)` gives {fields, buttons} for a chosen file. `run(task)` shows what
 * `task(send)` gives, or why it failed; `send(path, query)` posts the file with the options.
 */
export function uploader({ prompt, options, formFor }) {
  const input = h("input", { type: "file", hidden: true, onchange: () => take(...input.files) });
  const zone = h(
    "button",
    { type: "button", class: "drop-zone", onclick: () => input.click() },
    h("strong", prompt),
    h("span", { class: "quiet" }, `Or click to choose one. ${FORMATS}.`),
  );
  const chosen = h("div", { class: "stack" });
  let running = null;

  function take(file, ...others) {
    if (!file) return;
    input.value = ""; // so that the same file can be chosen again
    running?.abort();
    if (others.length) return setChildren(chosen, failure(new Error("Drop one file at a time.")));
    setChildren(chosen, panel(file));
    chosen.querySelector("form :is(input, [type=submit]):not(details *)").focus();
  }

  // Each file gets fresh options: a decimal comma left from the one before would misread it.
  function panel(file) {
    const extra = optionFields(options);
    const complaint = h("div");
    const status = h("div");
    const result = h("div", { class: "stack", "aria-live": "polite" });
    const { fields, buttons } = formFor(file, run);
    const controls = h(
      "fieldset",
      { class: "stack" },
      fields,
      complaint,
      extra.element,
      h("p", { class: "actions" }, buttons),
    );

    async function run(task) {
      const focused = document.activeElement;
      const controller = (running = new AbortController());
      const { element, onProgress } = progress(() => controller.abort());
      const send = (path, query) =>
        post(path, [...Object.entries(query), ...extra.query()], file, {
          onProgress,
          signal: controller.signal,
        });
      setChildren(status, element);
      setChildren(complaint);
      setChildren(result);
      controls.disabled = true;
      const [content, error] = await task(send).then(
        (made) => [made],
        (thrown) => [null, thrown],
      );
      controls.disabled = false;
      focused.focus({ preventScroll: true });
      setChildren(result, content);
      setChildren(status);
      if (!error || controller.signal.aborted) return;
      setChildren(complaint, failure(error));
      extra.pointOut(error.message);
      complaint.scrollIntoView({ block: "nearest" });
    }

    const close = () => {
      running?.abort();
      setChildren(chosen);
      zone.focus();
    };
    const title = h(
      "div",
      { class: "file-title" },
      h("h2", file.name),
      h("span", { class: "quiet" }, bytes(file.size)),
      h("button", { type: "button", class: "link", onclick: close }, "Close"),
    );
    const onsubmit = (event) => event.preventDefault();
    return [h("form", { class: "card stack", onsubmit }, title, controls, status), result];
  }

  return { element: h("section", { class: "stack" }, zone, input, chosen), take };
}

function progress(cancel) {
  const bar = h("progress", { "aria-label": "Progress" });
  const text = h("span", { class: "quiet" }, "Sending…");
  const button = h("button", { type: "button", class: "link", onclick: cancel }, "Cancel");
  return {
    element: h("p", { class: "progress" }, bar, text, button),
    onProgress(fraction) {
      if (fraction < 1) bar.value = fraction;
      else bar.removeAttribute("value");
      text.textContent = fraction < 1 ? `Sending, ${fixed(100 * fraction, 0)}%` : "Working…";
    },
  };
}
