// Routing and start-up.

import * as account from "./account.js";
import { abortPageRequests, isOffline } from "./api.js";
import * as ownCheck from "./check/own-check.js";
import { showStep } from "./check/wizard.js";
import { confirmDiscard, renderButton, renderIcon } from "./components.js";
import { $$, html, nothing, render, requestConfirmation, setBanner, showPage, view } from "./dom.js";
import { clearUnsaved, wouldDiscardInput } from "./guards.js";
import * as savedChecks from "./history.js";
import { renderOfflineLinks, showHome } from "./home.js";
import { _ } from "./messages.js";
import { refreshQueuedCount } from "./outbox.js";
import { canWorkOffline, endSession, isStaff, refreshSession, sendQueuedEntries, startIdleTimer, state } from "./session.js";
import * as signIn from "./sign-in.js";
import { stopSpeaking } from "./speech.js";
import { loadStaffModules, staffExports } from "./staff-loader.js";

const RECONNECT_INTERVAL_MS = 20000;
const WOMAN_TABS = [
  { path: "", icon: "check", label: _("Check") },
  { path: "history", icon: "list", label: _("My history") },
];
const ACCOUNT_TAB = { path: "account", icon: "user", label: _("Account") };
const publicRoutes = { "": showHome, check: showStep, ...ownCheck.routes };

let renderCount = 0;

const parseHash = () => location.hash.slice(2).split("/");

/** Return the routes that the current user may open. */
function getRoutes() {
  if (isStaff()) return { ...publicRoutes, ...account.routes, ...staffExports.offlineRoutes, ...staffExports.routes };
  if (state.user) return { ...publicRoutes, ...account.routes, ...savedChecks.routes };
  return { ...publicRoutes, ...signIn.routes, ...(canWorkOffline() ? staffExports.offlineRoutes : {}) };
}

/** Return `name` if the current user may open that route, or else the route to redirect to. */
function resolveRoute(name) {
  if (state.user?.needs) return state.user.needs.replace("_", "-");
  if (!Object.hasOwn(getRoutes(), name)) return state.user ? resolveRoute("") : "sign-in";
  return name === "" && isStaff() ? "worklist" : name;
}

function updateTabs(routeName) {
  const navigation = document.getElementById("tabs");
  navigation.hidden = !state.user || Boolean(state.user.needs) || routeName === "check";
  const renderTab = ({ path, icon, label }) =>
    html`<a href="#/${path}" aria-current=${path === routeName ? "page" : nothing}>${renderIcon(icon)}${label}</a>`;
  render([...(isStaff() ? staffExports.tabs : WOMAN_TABS), ACCOUNT_TAB].map(renderTab), navigation);
}

function showErrorPage(error) {
  const canAssess = isStaff() || canWorkOffline();
  const message = canAssess && error.status === 0 ? _("This page needs a connection. You can still assess patients.") : error.message;
  showPage("error", () => html`
    <h1>${_("This page cannot be shown")}</h1>
    <p class="alert">${message}</p>
    ${canAssess ? renderOfflineLinks() : nothing}
    ${renderButton(_("Try again"), () => renderRoute())}`);
}

async function renderRoute({ notice, isSuccess } = {}) {
  const renderId = ++renderCount;
  abortPageRequests();
  stopSpeaking();
  setBanner("notice", notice, isSuccess);
  try {
    if (isStaff() || canWorkOffline()) await loadStaffModules();
    if (renderId !== renderCount) return;
    const [requestedName, ...segments] = parseHash();
    const name = resolveRoute(requestedName);
    if (name !== requestedName) history.replaceState(null, "", `#/${name}`);
    if (wouldDiscardInput(name)) clearUnsaved();
    ownCheck.discardAbandonedCheck(name);
    updateTabs(name);
    document.getElementById("key-copy").hidden = !(isStaff() && state.needsKeyCopy) || ["key", "check"].includes(name);
    const parameters = name === requestedName ? segments.filter((segment) => /^[\w-]+$/.test(segment)) : [];
    await getRoutes()[name](...parameters);
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.code === "signed_out") return endSession(_("You have been signed out."), "sign-in");
    showErrorPage(error);
  }
}

/** Handle a link or the Back button. `navigateTo` does not pass through here, so it never asks. */
async function handleHashChange({ oldURL }) {
  const [routeName] = parseHash();
  if (wouldDiscardInput(routeName) && !(await confirmDiscard())) {
    // The idle timeout also closes the dialog, and has then discarded the input and shown another page.
    if (wouldDiscardInput(routeName)) history.replaceState(null, "", oldURL);
    return;
  }
  await renderRoute();
}

async function retryConnection() {
  if (!isOffline() && !(isStaff() && (await refreshQueuedCount()))) return;
  try {
    const previousUserId = state.user?.id;
    await refreshSession();
    const isEditing = wouldDiscardInput() || ["check", "record", "visit", "sign-in", "sign-up"].includes(view.dataset.page);
    const isStale = previousUserId !== state.user?.id || ["error", "home"].includes(view.dataset.page);
    if (isStale && !isEditing) await renderRoute();
    await sendQueuedEntries();
  } catch {
    // Still offline: the interval timer retries.
  }
}

/** Changing language keeps the route but reloads the page, so confirm first if unsaved state would be lost. */
async function changeLanguage(event) {
  const link = event.currentTarget;
  link.hash = location.hash;
  if (!wouldDiscardInput() && view.dataset.page !== "recovery") return;
  event.preventDefault();
  const question = _("Changing the language clears what is on this screen, and any answers that are not saved. Change it?");
  if (!(await requestConfirmation(question))) return;
  clearUnsaved();
  location.assign(link.href);
}

for (const link of $$(".language", document)) link.onclick = changeLanguage;
await refreshSession().catch(() => {});
addEventListener("hashchange", handleHashChange);
addEventListener("navigate", ({ detail }) => renderRoute(detail));
addEventListener("online", retryConnection);
setInterval(retryConnection, RECONNECT_INTERVAL_MS);
startIdleTimer();
await Promise.all([renderRoute(), refreshQueuedCount()]);
sendQueuedEntries();
navigator.serviceWorker?.register("/worker.js");
