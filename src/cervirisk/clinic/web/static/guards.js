// Guards against a double tap, and against leaving a form that has unsaved input.

const DOUBLE_TAP_INTERVAL_MS = 500;

let lastTap = null;
/** The route names that keep the unsaved input, or null if there is none. */
let retainingRouteNames = null;

addEventListener(
  "click",
  ({ detail, clientX, clientY }) => {
    // A click that the keyboard or a script caused has a `detail` of 0.
    if (detail) lastTap = { x: clientX, y: clientY, time: performance.now() };
  },
  { capture: true },
);

/** Cover the position of a recent tap, so that a second tap cannot activate the content that replaced its target. */
export function blockDoubleTap(parent = document.body) {
  const remainingMs = lastTap ? lastTap.time + DOUBLE_TAP_INTERVAL_MS - performance.now() : 0;
  if (remainingMs <= 0) return;
  const overlay = Object.assign(document.createElement("div"), { className: "tap-overlay" });
  Object.assign(overlay.style, { left: `${lastTap.x}px`, top: `${lastTap.y}px` });
  overlay.onmousedown = (event) => event.preventDefault(); // keeps the focus where it is
  parent.append(overlay);
  setTimeout(() => overlay.remove(), remainingMs);
}

/** Require confirmation before a reload, or before the user opens a route that is not in `routeNames`. */
export function markUnsaved(routeNames = []) {
  retainingRouteNames = routeNames;
}

export function clearUnsaved() {
  retainingRouteNames = null;
}

/** Return whether opening `routeName`, or unloading the page if it is omitted, would discard unsaved input. */
export const wouldDiscardInput = (routeName) => retainingRouteNames !== null && !retainingRouteNames.includes(routeName);

addEventListener("beforeunload", (event) => {
  if (wouldDiscardInput()) event.preventDefault();
});
