// Tells the nurse whether this browser will keep queued entries, before she relies on it.

import { html, nothing, render } from "../dom.js";
import { _ } from "../messages.js";

let persistenceRequest;
let isGranted = false;

const renderWarning = (title, texts) =>
  html`<details class="card warning" data-storage-warning><summary>${title}</summary>${texts.map((text) => html`<p>${text}</p>`)}</details>`;

function renderStorageWarning(isPersisted) {
  if (!isSecureContext || !navigator.serviceWorker) {
    return renderWarning(_("This browser cannot work with no network"), [_("Leave private browsing, or ask your admin for an address that starts with https.")]);
  }
  if (isPersisted) return nothing;
  const sendDaily = _("Send your entries at the end of each day. Do not clear the browser's data, or let the phone's storage fill up.");
  if (matchMedia("(display-mode: standalone)").matches) return renderWarning(_("This phone may delete waiting entries"), [sendDaily]);
  return renderWarning(_("Install the app before you work with no network"), [
    _("This browser may delete waiting entries. Safari does so after seven days without use."),
    _("On an iPhone, tap Share, then Add to Home Screen. On Android, open the browser's menu and tap Install app."),
    _("Send any waiting entries first. Then open the installed app, and sign in there while you have a network."),
    sendDaily,
  ]);
}

/** Return an element that holds a warning until the browser grants persistent storage. */
export function createStorageNotice() {
  const container = Object.assign(document.createElement("div"), { className: "no-print" });
  const updateNotice = () => render(renderStorageWarning(isGranted), container);
  // Firefox asks the user, and the request stays pending until she answers.
  persistenceRequest ??= navigator.storage?.persist?.().then((isPersisted) => (isGranted = isPersisted), () => {});
  updateNotice();
  persistenceRequest?.then(updateNotice);
  return container;
}
