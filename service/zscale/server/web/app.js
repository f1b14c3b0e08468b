// Shows the view that the address names.

import { currentPlace } from "./address.js";
import { key, onUnauthorized } from "./api.js";
import { h } from "./dom.js";
import { failure } from "./parts/messages.js";
import { catalogue } from "./views/catalogue.js";
import { dataset } from "./views/dataset.js";
import { signIn } from "./views/sign-in.js";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");

// A view is {title, element}. It may have `takeFile(file)`, and `moveTo(place)`, which says
// whether the view could go there by itself.
let view = null;
let turn = 0; // a slow answer must not replace a later view

async function load() {
  const place = currentPlace();
  const mine = ++turn;
  main.setAttribute("aria-busy", "true");
  const next = await open(place).catch((error) => deadEnd(error, place));
  if (mine === turn) show(next);
}

async function open(place) {
  if (!place) throw new Error("There is no page at this address.");
  return place.id ? dataset(place) : catalogue(place);
}

function deadEnd(error, place) {
  const links = h(
    "p",
    { class: "actions" },
    h("button", { type: "button", onclick: load }, "Try again"),
    error.status === 410 &&
      h("a", { href: `#/datasets/${place.id}` }, `Current version of ${place.id}`),
    h("a", { href: "#/" }, "All datasets"),
  );
  const title = "Nothing to show";
  return {
    title,
    element: h("section", { class: "stack" }, h("h1", title), failure(error), links),
  };
}

function show(next) {
  const isFirst = view === null;
  const focused = document.activeElement.id;
  view = next;
  document.title = `${view.title} · zscale`;
  signOut.hidden = !key.get();
  main.replaceChildren(view.element);
  main.removeAttribute("aria-busy");
  // A picker that led here keeps the focus, so that arrow keys can go on.
  const target = main.querySelector("[autofocus]") ?? document.getElementById(focused);
  if (main.contains(target)) target.focus();
  else if (!isFirst) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

addEventListener("hashchange", () => {
  const place = currentPlace();
  if (main.hasAttribute("aria-busy") || !place || !view?.moveTo?.(place)) load();
});

onUnauthorized((problem) => {
  // A view makes several calls at once, and each of them is refused.
  if (main.querySelector(".sign-in") && !main.hasAttribute("aria-busy")) return;
  turn++;
  const refusal = key.get() ? problem : null;
  key.forget();
  show(signIn(refusal, load));
});

signOut.addEventListener("click", () => {
  key.forget();
  load();
});

// The whole window takes a drop: a near miss would make the browser leave for the file.
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  event.dataTransfer.dropEffect = view?.takeFile ? "copy" : "none";
  document.body.classList.toggle("dragging", Boolean(view?.takeFile));
});
addEventListener("dragleave", (event) => {
  if (!event.relatedTarget) document.body.classList.remove("dragging");
});
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  view?.takeFile?.(...event.dataTransfer.files);
});

load();
