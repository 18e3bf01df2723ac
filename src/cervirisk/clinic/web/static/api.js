// The HTTP client.

import { _, language } from "./messages.js";

const REQUEST_TIMEOUT_MS = 15000;
const NETWORK_ERROR_MESSAGE = _("There is no connection. Try again when you are back online. If you are bleeding or in pain, see a nurse or doctor today.");
const offlineBanner = document.getElementById("offline");
let pageController = new AbortController();

/** Discard the previous page's pending GET responses, so that they cannot overwrite the next page. */
export function abortPageRequests() {
  pageController.abort();
  pageController = new AbortController();
}

function setOnline(isOnline) {
  offlineBanner.hidden = isOnline;
}
addEventListener("offline", () => setOnline(false));

export const isOffline = () => !offlineBanner.hidden;

/** Throws an Error with the response's `code`, `status` and `details`. After a network failure, `status` is 0. */
export async function sendRequest(method, path, body, { idempotencyKey, query = {}, signal, hasTimeout = true } = {}) {
  const isFile = body instanceof File;
  const headers = { "X-Requested-With": "cervirisk", "Accept-Language": language };
  if (body) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  const queryString = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  let response, content;
  try {
    response = await fetch(queryString ? `/api/v1/${path}?${queryString}` : `/api/v1/${path}`, {
      method,
      headers,
      body: isFile ? body : JSON.stringify(body),
      signal: isFile || !hasTimeout ? null : AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    content = await (isJson ? response.json() : response.blob());
  } catch {
    setOnline(false);
    signal?.throwIfAborted();
    throw Object.assign(new Error(NETWORK_ERROR_MESSAGE), { status: 0 });
  }
  setOnline(true);
  signal?.throwIfAborted();
  if (response.ok) return content;
  const { message = NETWORK_ERROR_MESSAGE, ...errorFields } = content.error ?? {};
  throw Object.assign(new Error(message), errorFields, { status: response.status });
}

export const api = {
  get: (path, query) => sendRequest("GET", path, undefined, { query, signal: pageController.signal }),
  post: (path, body, options) => sendRequest("POST", path, body, options),
  put: (path, body) => sendRequest("PUT", path, body),
  patch: (path, body) => sendRequest("PATCH", path, body),
  delete: (path) => sendRequest("DELETE", path),
};
