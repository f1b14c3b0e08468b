// A button that asks before it acts.

import { h, setChildren } from "../dom.js";
import { failure } from "./messages.js";

/** `attributes` are the first button's. `act` gives a promise, whose failure is shown. */
export function confirmedButton(text, attributes, question, act) {
  const start = h("button", { type: "button", ...attributes, onclick: ask }, text);
  const element = h("div", { class: "confirmation" }, start);

  function ask() {
    const yes = h(
      "button",
      { type: "button", onclick: () => confirm(yes) },
      `Yes, ${text.toLowerCase()}`,
    );
    const no = h("button", { type: "button", class: "link", onclick: () => reset() }, "No");
    setChildren(element, h("span", { role: "alert" }, question), yes, no);
    no.focus();
  }

  function confirm(button) {
    button.disabled = true;
    act().catch((error) => reset(failure(error)));
  }

  function reset(complaint) {
    setChildren(element, start, complaint);
    start.focus();
  }

  return element;
}
