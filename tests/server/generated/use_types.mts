// Checked against the types that openapi-typescript generated, and then run against the service.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { paths } from "./zscale.js";

const [baseUrl, dataset_id] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl });

const fitted = await client.POST("/fit", {
  body: { dataset_id, data: [{ age: 30 }, { age: 50 }], gamma: { age: 2 }, fill: "mean" },
});
assert.deepEqual(fitted.data?.statistics.mean, [40]);

const scaled = await client.POST("/transform", { body: { dataset_id, data: { age: 55 } } });
assert(typeof scaled.data === "object"); // other formats are typed as text
assert.deepEqual(scaled.data.data, { age: 3 });

const path = { dataset_id };
const versions = await client.GET("/datasets/{dataset_id}/versions", { params: { path } });
assert.equal(versions.data?.items[0].version, 1);

// @ts-expect-error: there is no such method
const refused = await client.POST("/fit", { body: { dataset_id, data: [1], method: "best" } });
assert.equal(refused.error?.code, "invalid_option");
