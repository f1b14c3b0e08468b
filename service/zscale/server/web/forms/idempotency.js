// Making sure that a file counts once, even if the answer is lost and the user sends it again.

const USED_KEY = /Idempotency-Key .* already used/;

/**
 * Runs `write(headers)` with an Idempotency-Key. The key stays the same, in this tab, until an
 * answer shows that this file has been stored in this dataset.
 */
export async function writeOnce(id, file, write) {
  const name = `zscale-write ${JSON.stringify([id, file.name, file.size])}`;
  const key = sessionStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(name, key);
  try {
    const answer = await write({ "Idempotency-Key": key });
    sessionStorage.removeItem(name);
    return answer;
  } catch (error) {
    if (error.status !== 422 || !USED_KEY.test(error.message)) throw error;
    sessionStorage.removeItem(name);
    throw new Error(
      `An earlier attempt to send ${file.name} was stored, though its answer never came. ` +
        `Nothing was added now. Look at the versions of ${id} before you send it again.`,
    );
  }
}
