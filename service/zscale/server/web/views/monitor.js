// A dataset's monitor: what it does, and its switch.

import { request } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted, duration } from "../format.js";
import { choice, parsed, text } from "../forms/fields.js";
import { fieldGroup, namesOption, pointOut, queryOf } from "../forms/options.js";
import { ask, confirmedButton } from "../parts/confirmation.js";
import { failure } from "../parts/messages.js";

/** `monitor` is null while it is off. `onChange` is called once the service has changed it. */
export function monitorCard(id, monitor, mayWrite, onChange) {
  const path = `datasets/${id}/monitor`;
  // An empty field is left out of the request, so its placeholder is the value that then holds.
  const fields = [
    text("period_seconds", monitor?.period_seconds ?? "3600"),
    text("keep_periods", monitor?.keep_periods ?? "168"),
    text("threshold", monitor?.threshold ?? "0.1"),
    choice("baseline", ["rows", "partitions"], monitor ? "unchanged" : "default"),
  ];
  for (const each of fields) each.suggest(monitor?.[each.name]);
  const saveButton = h("button", { type: "submit" }, "Save");
  const complaint = h("div");

  function onsubmit(event) {
    event.preventDefault();
    // Sending only the changes keeps what someone else has set since the form was shown.
    const changes = queryOf(fields)
      .map(([name, value]) => [name, parsed(value)])
      .filter(([name, value]) => value !== monitor?.[name]);
    save(Object.fromEntries(changes));
  }

  function save(body) {
    request("PUT", path, {}, body).then(onChange, (error) => {
      setChildren(complaint, failure(error));
      pointOut(error.message, fields);
      if (error.status === 409 && namesOption(error.message, "force")) offerForce(body);
    });
  }

  function offerForce(body) {
    const question = h("p", { class: "confirmation" });
    complaint.append(question);
    ask(question, "Save with 'force'? This cannot be undone.", {
      action: "delete that traffic",
      onYes: () => save({ ...body, force: true }),
      onNo() {
        setChildren(complaint);
        saveButton.focus();
      },
    });
  }

  // The question is about the values that were refused, so an edit withdraws it.
  const oninput = () => complaint.querySelector(".confirmation")?.remove();
  const turnOff = () => request("DELETE", path).then(onChange);
  const toggle = monitor
    ? confirmedButton("Turn off", {}, "This deletes the traffic so far.", turnOff)
    : h("button", { type: "submit", class: "primary" }, "Turn on");
  return h(
    "form",
    { class: "card stack", "aria-label": "Monitor", onsubmit, oninput },
    h("div", { class: "title" }, h("p", inWords(monitor)), mayWrite && toggle),
    mayWrite && fieldGroup("Settings", fields, monitor && h("p", { class: "actions" }, saveButton)),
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
