// Asking for a key.

import { key } from "../api.js";
import { h } from "../dom.js";
import { failure } from "../parts/messages.js";
import { field } from "../forms/fields.js";

/** `refusal` is the service's answer to the key that was tried last, if one was. */
export function signIn(refusal, proceed) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    pattern: "[ -~]+", // all that a header can carry
    title: "A key has only ASCII letters, digits and signs.",
  });

  function onsubmit(event) {
    event.preventDefault();
    key.set(input.value.trim());
    proceed();
  }

  const error = refusal && failure(refusal);
  const element = h(
    "form",
    { class: "card stack sign-in", onsubmit, oninput: () => error?.remove() },
    h("h1", "Sign in"),
    h("p", { class: "quiet" }, "This service asks for a key. It is kept in this tab only."),
    field("API key", input),
    error,
    h("button", { type: "submit", class: "primary" }, "Sign in"),
  );
  return { title: "Sign in", element };
}
