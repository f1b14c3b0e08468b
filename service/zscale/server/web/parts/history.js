// Loads a list of partitions or periods, newest first. A long or wide one comes in parts.

import { get } from "../api.js";
import { h, setChildren } from "../dom.js";
import { number } from "../format.js";
import { awaited, failure } from "./messages.js";

const PAGE_ITEMS = 1000; // the service sends fewer if they have many features

/** `contentFor(items)` gives the elements for the items so far. `noun` is their plural. */
export function pagedHistory(path, options, noun, contentFor) {
  const element = h("div", { class: "stack" });
  const items = [];

  async function load(cursor) {
    const page = await get(path, { ...options, limit: PAGE_ITEMS, cursor });
    items.push(...page.items);
    setChildren(element, page.next_cursor && offerMore(page.next_cursor), contentFor(items));
    return element;
  }

  function offerMore(cursor) {
    const button = h("button", { type: "button", class: "link", onclick }, `Load earlier ${noun}`);
    const note = h(
      "div",
      { class: "hint" },
      `These are the last ${number(items.length)}. `,
      button,
    );

    function onclick() {
      button.disabled = true;
      load(cursor).catch((error) => note.replaceWith(offerMore(cursor), failure(error)));
    }

    return note;
  }

  return awaited(load());
}
