// How far an upload has got, and the way to cancel it while that is still possible.

import { h } from "../dom.js";
import { fixed } from "../format.js";

// Progress is reported late, so this close to the end the last byte may have left already.
const LAST_MOMENT = 1000; // milliseconds

/** A service that has the whole file goes on without the caller, so a write has a last moment. */
export function progress(isWrite) {
  const controller = new AbortController();
  const started = performance.now();
  const bar = h("progress", { "aria-label": "Progress" });
  const text = h("span", { class: "quiet" }, "Sending…");
  const button = h("button", { type: "button", class: "link", onclick: cancel }, "Cancel");
  const warning = h("span", { class: "note", role: "status" });
  let isTooLate = false;

  /** Says whether it could. */
  function cancel() {
    if (!isTooLate) controller.abort();
    else
      warning.textContent =
        "Too late to cancel: the service will store the file, unless it refuses it.";
    return !isTooLate;
  }

  function onProgress(fraction) {
    const remaining = ((performance.now() - started) * (1 - fraction)) / fraction;
    isTooLate = isWrite && remaining < LAST_MOMENT;
    if (fraction < 1) bar.value = fraction;
    else bar.removeAttribute("value");
    text.textContent = fraction < 1 ? `Sending, ${fixed(100 * fraction, 0)}%` : "Working…";
  }

  const element = [h("p", { class: "progress" }, bar, text, button), warning];
  return { element, cancel, onProgress, signal: controller.signal };
}
