// The page's addresses. A place is what an address names: a dataset, a tab and a few choices.
// All of it is after the "#", so the service has only one page to serve.

const PATH = /^\/?(?:datasets\/([A-Za-z0-9][\w.-]*)(?:\/([a-z]+))?\/?)?$/;

let pendingNotice = null;

/** {id, tab, version, against, group, search, scope}, or null if the address names no place. */
export function currentPlace() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const found = PATH.exec(path);
  if (!found) return null;
  const given = Object.fromEntries(new URLSearchParams(query.join("?")));
  const { version, against, group, search, scope } = given;
  return { id: found[1], tab: found[2], version, against, group, search, scope };
}

export function addressOf({ id, tab, ...rest }) {
  const path = id ? `#/datasets/${id}${tab ? `/${tab}` : ""}` : "#/";
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

/** Opens a place, or reloads it. A `notice` is {tone, text}, and is shown there once. */
export function go(place, notice = null) {
  const before = location.href;
  pendingNotice = notice;
  location.hash = addressOf(place);
  if (location.href === before) dispatchEvent(new Event("hashchange"));
}

export function takeNotice() {
  const notice = pendingNotice;
  pendingNotice = null;
  return notice;
}

/** Keeps a choice in the address, without a step in the browser's history. */
export function remember(place) {
  history.replaceState(history.state, "", addressOf(place));
}

/** Choices too small for the address, such as a table's order. Back and Reload restore them. */
export const viewState = {
  get: (name) => history.state?.[name],
  set: (name, value) => history.replaceState({ ...history.state, [name]: value }, ""),
};
