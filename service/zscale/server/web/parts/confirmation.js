// Asking before an action that cannot be undone.

import { h, setChildren } from "../dom.js";
import { failure } from "./messages.js";

/** `attributes` are the first button's. `act` gives a promise, whose failure is shown. */
export function confirmedButton(text, attributes, question, act) {
  const start = h("button", { type: "button", ...attributes, onclick }, text);
  const element = h("div", { class: "confirmation" }, start);

  function onclick() {
    const onYes = () => act().catch((error) => reset(failure(error)));
    ask(element, question, { action: text.toLowerCase(), onYes, onNo: reset });
  }

  function reset(complaint) {
    setChildren(element, start, complaint);
    start.focus();
  }

  return element;
}

/** Shows a question in `element`. "No" gets the focus, so that a second Enter does no harm. */
export function ask(element, question, { action, onYes, onNo }) {
  const yes = h("button", { type: "button", onclick: confirm }, `Yes, ${action}`);
  const no = h("button", { type: "button", class: "link", onclick: () => onNo() }, "No");

  function confirm() {
    yes.disabled = true;
    onYes();
  }

  setChildren(element, h("span", { role: "alert" }, question), yes, no);
  no.focus();
}
