// Choosing or dropping a file, and sending it with options while showing how far it has got.

import { key, post } from "../api.js";
import { h, setChildren } from "../dom.js";
import { bytes } from "../format.js";
import { failure } from "../parts/messages.js";
import { clearHighlights, pointOut } from "./options.js";
import { progress } from "./progress.js";

const FORMATS = "CSV, JSON, NDJSON, Excel, Parquet, Arrow, npy or npz";

/**
 * `formFor(file, {run, showError})` gives {content, buttons, fieldsFor(message)} for a chosen file,
 * and perhaps `onKeyChange` and `onClose`. `run(task)` shows what `task(send)` gives, or why it
 * failed; `send(path, query, headers)` posts the file.
 */
export function uploader({ prompt, isWrite = false, formFor }) {
  const input = h("input", { type: "file", hidden: true, onchange: () => take(...input.files) });
  const zone = h(
    "button",
    { type: "button", class: "drop-zone", onclick: () => input.click() },
    h("strong", prompt),
    h("span", { class: "quiet" }, `Or click to choose one. ${FORMATS}.`),
  );
  const chosen = h("div", { class: "stack" });
  let running = null;
  let current = null; // the form of the chosen file
  let lastKey = key.get();

  function take(file, ...others) {
    if (!file) return;
    input.value = ""; // so that the same file can be chosen again
    if (running && !running.cancel()) return;
    current?.onClose?.();
    if (others.length) return setChildren(chosen, failure(new Error("Drop one file at a time.")));
    setChildren(chosen, panel(file));
    chosen.querySelector("form :is(input, [type=submit]):not(details *)").focus();
  }

  // Each file gets fresh options: a decimal comma left from the one before would misread it.
  function panel(file) {
    const errorSlot = h("div");
    const status = h("div");
    const result = h("div", { class: "stack", "aria-live": "polite" });
    const form = formFor(file, { run, showError });
    const { content, buttons } = form;
    current = { ...form, showError };
    const controls = h(
      "fieldset",
      { class: "stack" },
      content,
      errorSlot,
      h("p", { class: "actions" }, buttons),
    );

    /** Replaces the last error. Null only clears it. */
    function showError(error, options) {
      clearHighlights(controls);
      const message = error && failure(error);
      setChildren(errorSlot, message);
      message?.append(pointOut(error.message, form.fieldsFor(error.message), options) ?? "");
    }

    async function run(task) {
      const focused = document.activeElement;
      const attempt = (running = progress(isWrite));
      const { onProgress, signal } = attempt;
      const send = (path, query, headers) =>
        post(path, query, file, { headers, onProgress, signal });
      setChildren(status, attempt.element);
      showError(null);
      setChildren(result);
      controls.disabled = true;
      const [outcome, error] = await task(send).then(
        (made) => [made],
        (thrown) => [null, thrown],
      );
      if (running === attempt) running = null;
      controls.disabled = false;
      focused.focus({ preventScroll: true });
      controls.form.reportValidity(); // the task may have added a question, perhaps out of view
      setChildren(result, outcome);
      setChildren(status);
      if (!error) return;
      if (signal.aborted) {
        return setChildren(status, h("p", { class: "quiet" }, "Cancelled. Nothing was stored."));
      }
      showError(error);
      errorSlot.scrollIntoView({ block: "nearest" });
    }

    const close = () => {
      if (running && !running.cancel()) return;
      form.onClose?.();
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

  /** For when the form is shown again: what was refused to another key no longer applies. */
  function reopen() {
    if (key.get() === lastKey) return;
    lastKey = key.get();
    current?.showError(null);
    current?.onKeyChange?.();
  }

  return { element: h("section", { class: "stack" }, zone, input, chosen), take, reopen };
}
