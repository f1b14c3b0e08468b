// Where a file goes: into a new dataset or, if the id is taken, into a version of the chosen kind.

import { addressOf } from "../address.js";
import { find, get } from "../api.js";
import { h, setChildren } from "../dom.js";
import { counted } from "../format.js";
import { failure } from "../parts/messages.js";
import { text } from "./fields.js";

const TYPING_PAUSE = 200; // milliseconds

/**
 * Follows the id in `idInput`. `onChange(template)` is called when the destination changes, with
 * the version whose options the fit would inherit, or null.
 */
export function destination(idInput, onChange) {
  const partition = text("partition", "optional, such as 2026-03-01", "Partition name");
  const question = h("div", { class: "stack" });
  let found = null; // {id, latest}, once the service has answered
  let chosen = null;
  let timer;

  /** Looks the id up. False if that raised a question that the user has not seen yet. */
  async function look() {
    const id = idInput.value;
    if (found?.id === id) return true;
    if (!(await get("key", { dataset: id })).may_fit) {
      throw new Error(
        `This key may not write “${id}”. Change 'dataset_id', or ask for a key that may.`,
      );
    }
    const latest = await latestOf(id);
    if (idInput.value !== id) return false;
    if (found?.id !== id) show({ id, latest });
    return !latest;
  }

  function lookInBackground() {
    const id = idInput.value;
    const complain = (error) => idInput.value === id && setChildren(question, failure(error));
    if (idInput.checkValidity()) look().catch(complain);
  }

  function show(next) {
    found = next;
    setChildren(question, found?.latest && choices(found.latest, choose));
    choose(null);
  }

  function choose(next) {
    chosen = next;
    partition.element.hidden =
      Boolean(found?.latest) && !chosen?.isPartition && !chosen?.mayBePartition;
    partition.input.required = Boolean(chosen?.isPartition);
    partition.input.placeholder = `${chosen?.isPartition ? "" : "optional, "}such as 2026-03-01`;
    onChange(chosen && chosen.mode !== "new" ? found.latest : null);
  }

  idInput.addEventListener("input", () => {
    show(null);
    clearTimeout(timer);
    timer = setTimeout(lookInBackground, TYPING_PAUSE);
  });
  lookInBackground();

  // With `expected_version`, the service refuses if the dataset is not as the user was told.
  const pairs = () => [
    ["mode", chosen?.mode ?? "new"],
    ["expected_version", found.latest?.version ?? 0],
  ];
  const shownPartition = {
    ...partition,
    pairs: () => (partition.element.hidden ? [] : partition.pairs()),
  };
  return {
    element: [question, partition.element],
    fields: [{ label: "Dataset id", input: question, pairs }, shownPartition],
    partition: shownPartition,
    look,

    /** The fit's `mode`, or null until the service has answered and the user has chosen. */
    mode: () => found && (found.latest ? chosen?.mode : "new"),

    reset() {
      show(null);
      lookInBackground();
    },

    /** Looks again, and says whether the dataset has changed. */
    async hasChanged() {
      const { id, latest } = found ?? {};
      if (!id) return false;
      const now = await latestOf(id);
      if (found?.id !== id || now?.version === latest?.version) return false;
      show({ id, latest: now });
      return true;
    },
  };
}

function latestOf(id) {
  return find(`datasets/${id}`, { version: "latest", brief: true });
}

function choices(latest, onChoice) {
  const { dataset_id: id, version, n_partitions: partitions, n_samples: samples } = latest;
  const alone = "Statistics from this file alone";
  const ways = [
    {
      title: "Fresh version",
      mode: "refit",
      mayBePartition: partitions > 0, // the way to start a feed again, such as under new names
      text: `${alone}, under the options of v${version}${partitions ? " but without its partitions" : ""}.`,
    },
    {
      title: "Start over",
      mode: "new",
      mayBePartition: partitions > 0,
      text: `${alone}, with nothing taken from v${version}.`,
    },
    {
      title: "Append",
      mode: "append",
      text: `This file together with the ${counted(samples, "sample")} of v${version}, under its options.`,
      obstacle:
        (samples === null && `Not possible: v${version} has known statistics, and no counts.`) ||
        (partitions > 0 && `Not possible: v${version} is made of partitions.`),
    },
    {
      title: "Partition",
      isPartition: true,
      mode: partitions ? "append" : "refit",
      text: partitions
        ? `This file joins the ${counted(partitions, "partition")} of v${version}, or replaces the one of its name.`
        : `${alone}, as a first partition: v${version} has none to add to.`,
    },
  ];
  const option = (way) =>
    h(
      "label",
      { class: "check" },
      h("input", {
        type: "radio",
        name: "destination",
        required: true,
        disabled: Boolean(way.obstacle),
        onchange: () => onChoice(way),
      }),
      h(
        "span",
        { class: way.obstacle && "quiet" },
        h("b", `${way.title}.`),
        " ",
        way.obstacle || way.text,
      ),
    );
  return h(
    "div",
    { class: "message warning", role: "alert" },
    h(
      "fieldset",
      { class: "choices" },
      h(
        "legend",
        h("a", { href: addressOf({ id }) }, id),
        ` already exists, at version ${version}. Callers that follow the latest version will get new numbers.`,
      ),
      ways.map(option),
    ),
  );
}
