// A snippet, with a button that copies it.

import { h } from "../dom.js";

export function snippet(title, text) {
  const code = h("code", text);
  const button = h(
    "button",
    { type: "button", class: "link", "aria-live": "polite", onclick: copy },
    "Copy",
  );

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // Without HTTPS a page has no clipboard, but it can make copying one keystroke.
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  return h(
    "figure",
    { class: "snippet", "aria-label": title },
    h("figcaption", title, button),
    h("pre", { tabindex: 0 }, code),
  );
}
