// A dataset's monitor: what it does, and its switch.

import { request } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted, duration } from "../format.js";
import { choice, parsed, text } from "../forms/fields.js";
import { fieldGroup, pointOut, queryOf } from "../forms/options.js";
import { confirmedButton } from "../parts/confirmation.js";
import { failure } from "../parts/messages.js";

/** `monitor` is null while it is off. `onChange` is called once the service has changed it. */
export function monitorCard(id, monitor, mayWrite, onChange) {
  const path = `datasets/${id}/monitor`;
  const fields = [
    text("period_seconds", "3600"),
    text("keep_periods", "168"),
    text("threshold", "0.1"),
    choice("baseline", ["rows", "partitions"]),
  ];
  for (const each of fields) each.suggest(monitor?.[each.name]);
  const complaint = h("div");

  async function onsubmit(event) {
    event.preventDefault();
    const body = Object.fromEntries(queryOf(fields).map(([name, value]) => [name, parsed(value)]));
    await request("PUT", path, {}, body).then(onChange, (error) => {
      setChildren(complaint, failure(error));
      pointOut(error.message, fields);
    });
  }

  const turnOff = () => request("DELETE", path).then(onChange);
  const toggle = monitor
    ? confirmedButton("Turn off", {}, "This deletes the traffic so far.", turnOff)
    : h("button", { type: "submit", class: "primary" }, "Turn on");
  const save = h(
    "p",
    { class: "actions" },
    h("button", { type: "submit" }, "Save"),
    h("span", { class: "hint" }, "Another period_seconds deletes the traffic so far."),
  );
  return h(
    "form",
    { class: "card stack", "aria-label": "Monitor", onsubmit },
    h("div", { class: "title" }, h("p", inWords(monitor)), mayWrite && toggle),
    mayWrite && fieldGroup("Settings", fields, monitor && save),
    complaint,
  );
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
    ` It keeps ${counted(kept, "period")} of ${duration(seconds)}, and holds each against the fitted`,
    ` ${baseline}, with a threshold of ${threshold}.`,
  ];
}
