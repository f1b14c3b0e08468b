// Calls to the service, and the key that goes with them.

const KEY_NAME = "zscale-key";
const PAGE_ITEMS = 1000;
const UNREACHABLE = "The service cannot be reached, or it closed the connection. Try again.";

/** Where the service is: the page's own folder, which a proxy may have put under a prefix. */
export const root = new URL(".", location.href).href;

export const key = {
  get: () => sessionStorage.getItem(KEY_NAME),
  set: (value) => sessionStorage.setItem(KEY_NAME, value),
  forget: () => sessionStorage.removeItem(KEY_NAME),
};

let askForKey = () => {};

export function onUnauthorized(listener) {
  askForKey = listener;
}

/** The JSON at `path`. Options that are null or undefined are left out. */
export async function get(path, options) {
  return (await request("GET", path, options)).json();
}

/** As `get`, but null if there is no such thing. */
export function find(path, options) {
  return get(path, options).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}

/** The response, if it is a success. `body` is sent as JSON. */
export async function request(method, path, options = {}, body = undefined) {
  const query = Object.entries(options).filter(([, value]) => value != null);
  const headers = { ...authorization(), ...(body && { "Content-Type": "application/json" }) };
  const sent = fetch(url(path, query), { method, headers, body: JSON.stringify(body) });
  const response = await sent.catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** A list's items, page after page, until it ends or `isEnough(items)`. */
export async function list(path, options = {}, isEnough = () => false) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { limit: PAGE_ITEMS, ...options, cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && !isEnough(items));
  return items;
}

/** A dataset's item in the catalogue, if it has one. An id sorts ahead of all that it starts. */
export async function findDataset(id) {
  const { items } = await get("datasets", { prefix: id, limit: 1 });
  return items.find((item) => item.dataset_id === id);
}

/** Posts a file, and gives {body, warnings}. Unlike fetch, XMLHttpRequest reports progress. */
export function post(path, query, file, { headers, onProgress = () => {}, signal }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open("POST", url(path, query));
    xhr.responseType = "blob";
    // A browser guesses the type from the name; the service knows better, from the bytes.
    const all = { "Content-Type": "application/octet-stream", ...authorization(), ...headers };
    for (const header of Object.entries(all)) xhr.setRequestHeader(...header);
    xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    xhr.onerror = () => reject(new Error(`${UNREACHABLE} If the file changed, choose it again.`));
    xhr.onabort = () => reject(signal.reason);
    xhr.onload = async () => {
      const { status, response: body } = xhr;
      if (status !== 200) return reject(refusal(status, await body.text()));
      const warnings = JSON.parse(xhr.getResponseHeader("Zscale-Warning-Details") ?? "[]");
      resolve({ body, warnings });
    };
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(file);
  });
}

/** One label as the value of `groups` in a query, where a JSON list would be a label for each row. */
export function labelInQuery(label) {
  try {
    return Array.isArray(JSON.parse(label)) ? JSON.stringify(label) : label;
  } catch {
    return label;
  }
}

function url(path, query) {
  return `${root}${path}?${new URLSearchParams(query)}`;
}

function authorization() {
  return key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
}

function refusal(status, text) {
  const error = new Error(detailOf(text) ?? `The service, or a proxy, answered ${status}.`);
  error.status = status;
  if (status === 401) askForKey(error);
  return error;
}

function detailOf(text) {
  try {
    return JSON.parse(text).detail;
  } catch {
    return null;
  }
}
