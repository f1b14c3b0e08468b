// A table of a version's features, with a filter, that is redrawn for the chosen group.

import { h, setChildren } from "../dom.js";
import { groupsOf, withVectors } from "../statistics.js";
import { groupPicker } from "./pickers.js";
import { searchBox, table } from "./table.js";

/** `contentFor(group)` gives {label, columns, rows}, and `intro` to stand above the table. */
export function groupTable({ version, group, onGroup, hint, contentFor }) {
  const element = h("div", { class: "stack" });
  const search = searchBox("Filter features");

  function draw(chosen) {
    const { intro, rows, ...content } = contentFor(chosen);
    setChildren(element, intro, table({ ...content, rows: withVectors(rows), search }));
  }

  draw(group);
  const picker = groupPicker(groupsOf(version), group, (chosen) => {
    onGroup(chosen);
    draw(chosen);
  });
  return [h("div", { class: "toolbar" }, picker, h("p", { class: "hint" }, hint), search), element];
}
