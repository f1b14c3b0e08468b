// Previews a fit with `dry_run`, and again whenever the options for reading the file change.

import { post } from "../api.js";
import { h, setChildren } from "../dom.js";

const LARGEST_AUTOMATIC = 20e6; // bytes; each preview uploads the whole file
const TYPING_PAUSE = 500; // milliseconds

/**
 * `queryFor()` gives the dry run's options, or null if there is nothing to preview. `onAnswer` gets
 * the description. `onError` gets a refusal, or null once there is none.
 */
export function preview(file, { queryFor, onAnswer, onError }) {
  const element = h("span");
  let latest = null; // {key, controller, done, isQuiet, isAnswered}
  let timer;

  function update(isAsked = false) {
    clearTimeout(timer);
    const query = queryFor();
    const key = JSON.stringify(query);
    if (key === latest?.key) return;
    cancel();
    if (!query) return;
    if (file.size > LARGEST_AUTOMATIC && !isAsked) {
      const onclick = () => update(true);
      return setChildren(element, h("button", { type: "button", onclick }, "Preview columns"));
    }
    setChildren(
      element,
      h("span", { class: "quiet", "aria-busy": "true" }, "Reading the columns…"),
    );
    latest = { key, controller: new AbortController() };
    latest.done = run(query, latest);
  }

  async function run(query, attempt) {
    const { signal } = attempt.controller;
    let error = null;
    try {
      const all = [...query, ["dry_run", true], ["brief", true]];
      const description = JSON.parse(await (await post("fit", all, file, { signal })).body.text());
      signal.throwIfAborted();
      attempt.isAnswered = true;
      onAnswer(description);
    } catch (thrown) {
      if (signal.aborted) return;
      error = thrown;
    }
    if (!attempt.isQuiet) onError(error);
    setChildren(element);
  }

  function cancel() {
    clearTimeout(timer);
    latest?.controller.abort();
    latest = null;
    setChildren(element);
  }

  return {
    element,
    update: () => update(),
    cancel,

    updateSoon() {
      clearTimeout(timer);
      timer = setTimeout(update, TYPING_PAUSE);
    },

    /**
     * For the start of the real fit, whose error the preview must not replace. Resolves to whether
     * the last answer is for the options as they are now. `isNeeded` previews even a large file.
     */
    async settle(isNeeded) {
      update(isNeeded);
      const attempt = latest;
      if (attempt) attempt.isQuiet = true;
      await attempt?.done;
      return Boolean(attempt?.isAnswered);
    },
  };
}
