// A dataset's monitor: what it does, and its switch.

import { find, request } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted, duration } from "../format.js";
import { choice, parsed, text } from "../forms/fields.js";
import { clearHighlights, fieldGroup, namesOption, pointOut, queryOf } from "../forms/options.js";
import { ask, confirmedButton } from "../parts/confirmation.js";
import { failure } from "../parts/messages.js";

/** `monitor` is null while it is off. `onChange(notice?)` is called when it must be read again. */
export function monitorCard(id, monitor, mayWrite, onChange) {
  const path = `datasets/${id}/monitor`;
  // An empty field is left out of the request, so its placeholder is the value that then holds.
  const fields = [
    text("period_seconds", monitor?.period_seconds ?? "3600"),
    text("keep_periods", monitor?.keep_periods ?? "168"),
    text("threshold", monitor?.threshold ?? "0.1"),
    choice("baseline", ["auto", "rows", "partitions"], monitor ? "unchanged" : "default"),
  ];
  if (monitor) for (const { name, input } of fields) input.value = monitor[name];
  const saveButton = h("button", { type: "submit" }, "Save");
  const errorSlot = h("div", { class: "stack" });

  function onsubmit(event) {
    event.preventDefault();
    // Sending only the changes keeps what someone else has set since the form was shown.
    const changes = queryOf(fields)
      .map(([name, value]) => [name, parsed(value)])
      .filter(([name, value]) => value !== monitor?.[name]);
    clearHighlights(form);
    setChildren(errorSlot);
    saveUnlessStale(Object.fromEntries(changes)).catch(showError);
  }

  /** Asks first if that would undo what someone else has set since the form was shown. */
  async function saveUnlessStale(body) {
    const current = await find(path);
    if (monitor && !current)
      return onChange("Nothing was saved: someone has turned the monitor off.");
    if (!monitor && current && !Object.keys(body).length)
      return onChange("Someone has turned the monitor on meanwhile. These are their settings.");
    const names = Object.keys(body).filter(
      (name) => current && current[name] !== monitor?.[name] && current[name] !== body[name],
    );
    if (!names.length) return save(body);
    const theirs = names.map((name) => `${name} to ${current[name]}`).join(" and ");
    confirm(
      `Someone has set ${theirs} meanwhile. Replace that?`,
      "replace it",
      () => save(body),
      onChange,
    );
  }

  function save(body) {
    request("PUT", path, {}, body).then(
      () => onChange(),
      (error) => {
        showError(error);
        if (error.status !== 409 || !namesOption(error.message, "force")) return;
        const question = "Save with 'force'? This cannot be undone.";
        const onNo = () => {
          setChildren(errorSlot);
          saveButton.focus();
        };
        confirm(question, "delete that traffic", () => save({ ...body, force: true }), onNo);
      },
    );
  }

  function showError(error) {
    setChildren(errorSlot, failure(error));
    pointOut(error.message, fields);
  }

  function confirm(question, action, onYes, onNo) {
    const element = h("p", { class: "confirmation" });
    errorSlot.append(element);
    ask(element, question, { action, onYes, onNo });
  }

  // The question is about the values that were refused, so an edit withdraws it.
  const oninput = () => errorSlot.querySelector(".confirmation")?.remove();
  const turnOff = () => request("DELETE", path).then(() => onChange());
  const toggle = monitor
    ? confirmedButton("Turn off", {}, "This deletes the traffic so far.", turnOff)
    : h("button", { type: "submit", class: "primary" }, "Turn on");
  const form = h(
    "form",
    { class: "card stack", "aria-label": "Monitor", onsubmit, oninput },
    h("div", { class: "title" }, h("p", inWords(monitor)), mayWrite && toggle),
    mayWrite && fieldGroup("Settings", fields, monitor && h("p", { class: "actions" }, saveButton)),
    errorSlot,
  );
  return form;
}

function inWords(monitor) {
  if (!monitor) {
    return [
      h("b", "The monitor is off."),
      " When on, it compares the rows of each transform with the fit, and stores none.",
    ];
  }
  const { period_seconds: seconds, keep_periods: kept, threshold, baseline } = monitor;
  return [
    h("b", "The monitor is on."),
    ` It keeps ${counted(kept, "period")} of ${duration(seconds)}, with a threshold of ${threshold}. `,
    baseline === "auto"
      ? "A period's verdict may use earlier periods, to allow for daily and weekly cycles."
      : `Each period is compared with the fitted ${baseline}.`,
  ];
}
