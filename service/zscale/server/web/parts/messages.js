// The service's errors and warnings, and elements that fill in once it has answered.

import { h, setChildren } from "../dom.js";

export function failure(error) {
  return h("p", { class: "message failure", role: "alert" }, error.message);
}

export function empty(...content) {
  return h("p", { class: "empty" }, content);
}

/** Says that a group that the address names does not exist in this version. */
export function lostGroup(label, version) {
  return failure(new Error(`v${version} has no group “${label}”, so all rows are shown.`));
}

export function warnings(notices) {
  if (!notices.length) return null;
  return h(
    "ul",
    { class: "message warning", "aria-label": "Warnings" },
    notices.map(({ code, message }) => h("li", { title: code }, message)),
  );
}

export function awaited(promise) {
  const element = h(
    "div",
    { class: "stack", "aria-busy": "true" },
    h("p", { class: "quiet" }, "Loading…"),
  );
  promise.catch(failure).then((content) => {
    setChildren(element, content);
    element.removeAttribute("aria-busy");
  });
  return element;
}
