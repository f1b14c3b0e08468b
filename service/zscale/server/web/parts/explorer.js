// A table of features that can be filtered, and drawn anew for any group.

import { h, setChildren } from "../dom.js";
import { groupPicker } from "./pickers.js";
import { searchBox, table } from "./table.js";

/** `contentFor(group)` gives {label, columns, rows}, and `intro` to stand above the table. */
export function explorer({ groups, group, onGroup, contentFor }) {
  const element = h("div", { class: "stack" });
  const search = searchBox("Filter features");

  function draw(chosen) {
    const { intro, ...content } = contentFor(chosen);
    setChildren(element, intro, table({ ...content, search }));
  }

  draw(group);
  const picker = groupPicker(groups, group, (chosen) => {
    onGroup(chosen);
    draw(chosen);
  });
  return { picker, search, element };
}
