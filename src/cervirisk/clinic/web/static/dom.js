// Page display, navigation, banners and dialogs. Templates are lit-html's, which inserts values as text.

import { blockDoubleTap } from "./guards.js";
import { _ } from "./messages.js";
import { html, render } from "./vendor/lit-html-3.3.3/lit-html.js";

export { html, nothing, render, svg } from "./vendor/lit-html-3.3.3/lit-html.js";

const OBJECT_URL_LIFETIME_MS = 10000;
const BASE_TITLE = document.title;

export const view = document.getElementById("view");
export const $ = (selector, root = view) => root.querySelector(selector);
export const $$ = (selector, root = view) => [...root.querySelectorAll(selector)];

/**
 * Replace the current page with the template that `renderPage` returns, and focus its h1.
 * Return a function that calls `renderPage` again and updates only what changed.
 * The browser's history stores the title, so set `isHeadingPrivate` if the h1 identifies a patient.
 */
export function showPage(pageName, renderPage, { isHeadingPrivate = false } = {}) {
  const container = document.createElement("div");
  const updatePage = () => void render(renderPage(), container);
  updatePage();
  view.replaceChildren(container);
  view.dataset.page = pageName;
  const heading = $("h1");
  document.title = isHeadingPrivate ? BASE_TITLE : `${heading.textContent} · ${BASE_TITLE}`;
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  scrollTo(0, 0);
  blockDoubleTap();
  return updatePage;
}

/** Navigate to `path`, or render it again if it is current. `notice` is shown on that page only. */
export function navigateTo(path, notice, { isSuccess = true } = {}) {
  if (location.hash !== `#/${path}`) history.pushState(null, "", `#/${path}`);
  dispatchEvent(new CustomEvent("navigate", { detail: { notice, isSuccess } }));
}

/** Navigate to `path`, replacing the current history entry. */
export function redirectTo(path) {
  history.replaceState(null, "", `#/${path}`);
  navigateTo(path);
}

export function setBanner(id, text, isSuccess = true) {
  const banner = document.getElementById(id);
  banner.textContent = text ?? "";
  banner.hidden = !text;
  if (id === "notice") banner.classList.toggle("success", isSuccess);
}

let resolveConfirmation = null;

/** Return whether the user confirms `question`. An earlier question that is still open counts as declined. */
export function requestConfirmation(question, { confirmLabel = _("Continue"), cancelLabel = _("Cancel") } = {}) {
  const dialog = $("dialog", document);
  resolveConfirmation?.(false);
  render(html`<form method="dialog">
    <p id="question" class="lead">${question}</p>
    <div class="button-row">
      <button class="button secondary" value="">${cancelLabel}</button><button class="button" value="yes">${confirmLabel}</button>
    </div>
  </form>`, dialog);
  dialog.returnValue = "";
  dialog.showModal();
  blockDoubleTap(dialog);
  dialog.onclose = () => resolveConfirmation(dialog.returnValue === "yes");
  return new Promise((resolve) => (resolveConfirmation = resolve));
}

export function downloadBlob(blob, filename) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: filename });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

export function showError(error) {
  setBanner("notice", error.message, false);
  scrollTo(0, 0);
}

/** Return a click listener that calls `action`, ignores clicks until it settles, and displays its error. */
export const createClickListener = (action) => async (event) => {
  const control = event.currentTarget;
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action(event);
  } catch (error) {
    if (error.name !== "AbortError") showError(error);
  } finally {
    control.ariaBusy = null;
  }
};
