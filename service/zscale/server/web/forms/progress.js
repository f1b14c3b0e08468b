// How far an upload has got, and the way to cancel it while that is still possible.

import { h } from "../dom.js";
import { fixed } from "../format.js";

// Progress is reported late, so this close to the end the last byte may have left already.
const LAST_MOMENT = 1000; // milliseconds

/** Once the service has the whole file it may commit at any time, so a write is then not cancelled. */
export function progress(isWrite) {
  const controller = new AbortController();
  const started = performance.now();
  const bar = h("progress", { "aria-label": "Progress" });
  const text = h("span", { class: "quiet" }, "Sending…");
  const button = h("button", { type: "button", class: "link", onclick: cancel }, "Cancel");
  const warning = h("span", { class: "note", role: "status" });
  let [sent, movedAt] = [0, started];

  /** An upload that has stalled is not about to end, however fast it was until then. */
  function isEnding() {
    const remaining = ((movedAt - started) * (1 - sent)) / sent;
    return sent === 1 || Math.max(remaining, performance.now() - movedAt) < LAST_MOMENT;
  }

  /** Returns false if it is too late. */
  function cancel() {
    const isTooLate = isWrite && sent > 0 && isEnding();
    if (!isTooLate) controller.abort();
    else
      warning.textContent =
        "Too late to cancel: the service will store the file, unless it refuses it.";
    return !isTooLate;
  }

  function onProgress(fraction) {
    if (fraction > sent) [sent, movedAt] = [fraction, performance.now()];
    if (fraction < 1) bar.value = fraction;
    else bar.removeAttribute("value");
    text.textContent = fraction < 1 ? `Sending, ${fixed(100 * fraction, 0)}%` : "Working…";
  }

  const element = [h("p", { class: "progress" }, bar, text, button), warning];
  return { element, cancel, onProgress, signal: controller.signal };
}
