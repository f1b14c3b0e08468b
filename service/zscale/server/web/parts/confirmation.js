// Asks before an action that deletes data or changes what callers get.

import { h, setChildren } from "../dom.js";
import { failure } from "./messages.js";

const DOUBLE_TAP = 700; // milliseconds

/** `attributes` are the first button's. `act` gives a promise, whose failure is shown. */
export function confirmedButton(text, attributes, question, act) {
  const start = h("button", { type: "button", ...attributes, onclick }, text);
  const element = h("div", { class: "confirmation" }, start);

  function onclick() {
    const onYes = () => act().catch((error) => reset(failure(error)));
    ask(element, question, { action: text.toLowerCase(), onYes, onNo: reset });
  }

  function reset(error) {
    setChildren(element, start, error);
    start.focus();
  }

  return element;
}

/**
 * Shows a question in `element`. "No" gets the focus, so that a second Enter does no harm. An
 * answer may appear under the finger, so at first neither takes a tap or a click.
 */
export function ask(element, question, { action, onYes, onNo }) {
  function answer(text, attributes, act) {
    const button = h("button", { type: "button", "aria-disabled": "true", ...attributes }, text);
    button.onclick = ({ detail: clicks }) => (clicks && button.ariaDisabled) || act();
    setTimeout(() => (button.ariaDisabled = null), DOUBLE_TAP);
    return button;
  }

  const yes = answer(`Yes, ${action}`, {}, () => {
    yes.disabled = true;
    onYes();
  });
  const no = answer("No", { class: "link" }, () => onNo());
  setChildren(element, h("span", { role: "alert" }, question), yes, no);
  no.focus();
}
