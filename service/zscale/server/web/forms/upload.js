// Choosing or dropping a file, and sending it with options while showing how far it has got.

import { post } from "../api.js";
import { h, setChildren } from "../dom.js";
import { bytes } from "../format.js";
import { failure } from "../parts/messages.js";
import { pointOut } from "./options.js";
import { progress } from "./progress.js";

const FORMATS = "CSV, JSON, NDJSON, Parquet, Arrow, npy or npz";

/**
 * `formFor(file, run)` gives {content, fields, buttons} for a chosen file. `run(task)` shows what
 * `task(send)` gives, or why it failed; `send(path, query, headers)` posts the file.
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

  function take(file, ...others) {
    if (!file) return;
    input.value = ""; // so that the same file can be chosen again
    if (running && !running.cancel()) return;
    if (others.length) return setChildren(chosen, failure(new Error("Drop one file at a time.")));
    setChildren(chosen, panel(file));
    chosen.querySelector("form :is(input, [type=submit]):not(details *)").focus();
  }

  // Each file gets fresh options: a decimal comma left from the one before would misread it.
  function panel(file) {
    const complaint = h("div");
    const status = h("div");
    const result = h("div", { class: "stack", "aria-live": "polite" });
    const { content, fields, buttons } = formFor(file, run);
    const controls = h(
      "fieldset",
      { class: "stack" },
      content,
      complaint,
      h("p", { class: "actions" }, buttons),
    );

    async function run(task) {
      const focused = document.activeElement;
      const attempt = (running = progress(isWrite));
      const { onProgress, signal } = attempt;
      const send = (path, query, headers) =>
        post(path, query, file, { headers, onProgress, signal });
      setChildren(status, attempt.element);
      setChildren(complaint);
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
      const message = failure(error);
      setChildren(complaint, message);
      message.append(pointOut(error.message, fields) ?? "");
      complaint.scrollIntoView({ block: "nearest" });
    }

    const close = () => {
      if (running && !running.cancel()) return;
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
