// Caches the app's static files, so that it opens offline. It never intercepts or caches an API response.
// The server prepends SHELL, which holds the file list and its version.

const NETWORK_TIMEOUT_MS = 4000;

addEventListener("install", (event) => {
  skipWaiting();
  event.waitUntil(caches.open(SHELL.version).then((cache) => cache.addAll(SHELL.files)));
});

async function deleteStaleCaches() {
  const staleNames = (await caches.keys()).filter((name) => name !== SHELL.version);
  await Promise.all(staleNames.map((name) => caches.delete(name)));
}

addEventListener("activate", (event) => event.waitUntil(deleteStaleCaches().then(() => clients.claim())));

async function fetchWithCacheFallback(request, fallbackPath) {
  const timeout = new Promise((resolve) => setTimeout(resolve, NETWORK_TIMEOUT_MS));
  const pendingResponse = fetch(request);
  const response = await Promise.race([pendingResponse, timeout]).catch(() => null);
  if (response && response.status < 500) return response;
  return (await caches.match(request, { ignoreVary: true })) ?? (await caches.match(fallbackPath)) ?? pendingResponse;
}

addEventListener("fetch", (event) => {
  const { pathname, search } = new URL(event.request.url);
  if (event.request.method === "GET" && [pathname, pathname + search].some((url) => SHELL.files.includes(url))) {
    event.respondWith(fetchWithCacheFallback(event.request, pathname));
  }
});
