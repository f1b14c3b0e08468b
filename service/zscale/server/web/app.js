// Shows the view that the address names.

import { currentPlace, takeNotice } from "./address.js";
import { key, onUnauthorized } from "./api.js";
import { h } from "./dom.js";
import { failure } from "./parts/messages.js";
import { catalogue } from "./views/catalogue.js";
import { dataset } from "./views/dataset.js";
import { signIn } from "./views/sign-in.js";

const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");

// A view is {title, element}, and may have `takeFile(file)`.
let view = null;
let loadCount = 0; // a slow answer must not replace a later view

async function load() {
  const place = currentPlace();
  const [thisLoad, notice] = [++loadCount, takeNotice()];
  main.setAttribute("aria-busy", "true");
  const next = await open(place).catch((error) => errorView(error, place));
  if (thisLoad !== loadCount) return;
  show(next);
  if (!notice) return;
  main.prepend(h("p", { class: `message notice ${notice.tone}`, role: "status" }, notice.text));
  scrollTo(0, 0);
}

async function open(place) {
  if (!place) throw new Error("There is no page at this address.");
  return place.id ? dataset(place) : catalogue(place);
}

function errorView(error, place) {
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
  // A picker or tab that led here keeps the focus, so that the keyboard can go on from it.
  const target = main.querySelector("[autofocus]") ?? document.getElementById(focused);
  if (main.contains(target)) target.focus({ preventScroll: true });
  else if (!isFirst) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

addEventListener("hashchange", load);

onUnauthorized((problem) => {
  // A view makes several calls at once, and each of them is refused.
  if (main.querySelector(".sign-in") && !main.hasAttribute("aria-busy")) return;
  loadCount++;
  const refusal = key.get() ? problem : null;
  key.forget();
  show(signIn(refusal, load));
});

signOut.addEventListener("click", () => {
  sessionStorage.clear();
  location.reload(); // nothing that the key could see stays in memory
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
