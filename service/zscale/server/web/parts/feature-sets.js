// A long history of a wide table is too much to fetch at once, so it is shown a set at a time.

import { viewState } from "../address.js";
import { LONGEST_QUERY, lengthInQuery } from "../api.js";
import { h, setChildren } from "../dom.js";
import { number } from "../format.js";
import { awaited } from "./messages.js";
import { choicePicker } from "./pickers.js";

const MOST_FEATURES = 50;
const LABEL = "Set of features";

/** `contentFor(features)` gives a promise of elements. `features` is null for all, else JSON. */
export function byFeatureSet(names, contentFor) {
  if (names.length <= MOST_FEATURES) return awaited(contentFor(null));
  const sets = [];
  names.forEach((name, place) => {
    const [last, length] = [sets.at(-1), lengthInQuery(name)];
    if (!last || last.names.length === MOST_FEATURES || last.length + length > LONGEST_QUERY) {
      sets.push({ first: place + 1, names: [], length: 0 });
    }
    sets.at(-1).names.push(name);
    sets.at(-1).length += length;
  });
  const choices = sets.map(({ first, names: own }, place) => [
    place,
    `${number(first)}–${number(first + own.length - 1)}, from ${own[0]}`,
  ]);
  const content = h("div");
  const show = (place) =>
    setChildren(content, awaited(contentFor(JSON.stringify(sets[place].names))));
  const chosen = viewState.get(LABEL) ?? 0;
  const picker = choicePicker(LABEL, choices, chosen, (place) => {
    viewState.set(LABEL, Number(place));
    show(place);
  });
  show(chosen);
  return [picker, content];
}
