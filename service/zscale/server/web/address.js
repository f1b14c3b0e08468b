// Places, and their addresses. All is after the "#", so the service has just one page to serve.

const PATH = /^\/?(?:datasets\/([A-Za-z0-9][\w.-]*)(?:\/([a-z]+))?\/?)?$/;

/** {id, tab, version, against, group, search}, or null if the address names no place. */
export function currentPlace() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const found = PATH.exec(path);
  if (!found) return null;
  const given = Object.fromEntries(new URLSearchParams(query.join("?")));
  const { version, against, group, search } = given;
  return { id: found[1], tab: found[2], version, against, group, search };
}

export function addressOf({ id, tab, ...rest }) {
  const path = id ? `#/datasets/${id}${tab ? `/${tab}` : ""}` : "#/";
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

export function go(place) {
  location.hash = addressOf(place);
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
