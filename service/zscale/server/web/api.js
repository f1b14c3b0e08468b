// Calls to the service, and the key that goes with them.

const KEY_NAME = "zscale-key";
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
export async function get(path, options = {}) {
  const query = Object.entries(options).filter(([, value]) => value != null);
  const response = await fetch(url(path, query), { headers: authorization() }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response.json();
}

export async function allDatasets() {
  const items = [];
  let cursor;
  do {
    const page = await get("datasets", { limit: 2000, cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** A dataset's item in the catalogue, if it has one. An id sorts ahead of all that it starts. */
export async function findDataset(id) {
  const { items } = await get("datasets", { prefix: id, limit: 1 });
  return items.find((item) => item.dataset_id === id);
}

/** Posts a file, and gives {body, warnings}. Unlike fetch, XMLHttpRequest reports progress. */
export function post(path, query, file, { onProgress, signal }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", url(path, query));
    request.responseType = "blob";
    // A browser guesses the type from the name; the service knows better, from the bytes.
    const headers = { "Content-Type": "application/octet-stream", ...authorization() };
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () =>
      reject(new Error(`${UNREACHABLE} If the file changed, choose it anew.`));
    request.onabort = () => reject(signal.reason);
    request.onload = async () => {
      const { status, response: body } = request;
      if (status !== 200) return reject(refusal(status, await body.text()));
      const warnings = JSON.parse(request.getResponseHeader("Zscale-Warning-Details") ?? "[]");
      resolve({ body, warnings });
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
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
