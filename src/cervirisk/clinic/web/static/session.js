// The current session, the idle timeout, and clearing the device after failed sign-ins.

import { api, isOffline, sendRequest } from "./api.js";
import { $, navigateTo, requestConfirmation, setBanner, view } from "./dom.js";
import { wouldDiscardInput } from "./guards.js";
import { _, synchronizeClock } from "./messages.js";
import { flushOutbox, offlineCredentials, refreshQueuedCount } from "./outbox.js";

const MAX_FAILED_SIGN_INS = 5;
const IDLE_WARNING_SECONDS = 60;
const HEARTBEATS_PER_TIMEOUT = 10;
const STORAGE_KEYS = { failureCount: "failures", pendingSignOut: "leaving", lastActivity: "active" };

/** `healthData` and `ticketData` are all the health data retained between pages. They are never persisted. */
export const state = { user: null, needsKeyCopy: false, idleSeconds: 900, contact: {}, healthData: {}, ticketData: new Map() };
export const isStaff = () => ["staff", "admin"].includes(state.user?.role);
export const canWorkOffline = () => isOffline() && Boolean(offlineCredentials.get());

function applySession(session) {
  state.user = session.user;
  state.needsKeyCopy = session.needs_key_copy;
  state.contact = session.contact;
  state.idleSeconds = session.idle_seconds;
  synchronizeClock(session.clinic_time, Boolean(session.outbox_key));
  if (session.outbox_key) offlineCredentials.set({ author: session.user.id, publicKey: session.outbox_key, programme: session.programme });
  else if (session.user) offlineCredentials.clear();
  else if (offlineCredentials.get()) offlineCredentials.set({ ...offlineCredentials.get(), programme: session.programme });
}

export function startSession(session) {
  localStorage.removeItem(STORAGE_KEYS.failureCount);
  localStorage.removeItem(STORAGE_KEYS.pendingSignOut);
  applySession(session);
  recordActivity();
}

/** Fetch the current session, after completing any sign-out that was made offline. */
export async function refreshSession() {
  if (localStorage.getItem(STORAGE_KEYS.pendingSignOut)) {
    await api.delete("session");
    localStorage.removeItem(STORAGE_KEYS.pendingSignOut);
  }
  applySession(await sendRequest("GET", "session"));
}

export async function sendQueuedEntries() {
  if (!isStaff() || state.user.needs || !(await refreshQueuedCount())) return;
  const statuses = await flushOutbox();
  if (!statuses.length) return;
  const isSuccess = !statuses.includes("held");
  let notice = null;
  if (!isSuccess) notice = _("An offline entry could not be saved. It is in the worklist, for you to check.");
  else if (!(await refreshQueuedCount())) notice = _("The waiting entries have been saved.");
  if (["worklist", "error"].includes(view.dataset.page)) navigateTo("worklist", notice, { isSuccess });
  else if (["queued", "tickets", "patient"].includes(view.dataset.page)) navigateTo(location.hash.slice(2), notice, { isSuccess });
  else if (notice) setBanner("notice", notice, isSuccess);
}

/** Discard all state except the encrypted outbox, whose entries exist nowhere else. */
export async function endSession(notice, path = "", noticeOptions = {}) {
  Object.assign(state, { user: null, healthData: {}, ticketData: new Map() });
  $("dialog", document).close();
  localStorage.setItem(STORAGE_KEYS.pendingSignOut, "yes");
  navigateTo(path, notice, noticeOptions);
  await refreshSession().catch(() => {});
}

export async function signOut() {
  const queuedCount = await refreshQueuedCount();
  const question = _("Entries not yet sent: {n}. They will stay sealed on this device until staff sign in again. Sign out?", { n: queuedCount });
  if (queuedCount && !(await requestConfirmation(question))) return;
  offlineCredentials.clear();
  await endSession(_("You have been signed out."));
}

export async function recordFailedSignIn() {
  const failureCount = Number(localStorage.getItem(STORAGE_KEYS.failureCount)) + 1;
  localStorage.setItem(STORAGE_KEYS.failureCount, failureCount);
  if (failureCount < MAX_FAILED_SIGN_INS) return;
  localStorage.clear();
  const notice = _("After five failed attempts, this device has been cleared. The records on the server are untouched.");
  await endSession(notice, "sign-in", { isSuccess: false });
}

let lastActivityTime = Date.now();
let lastHeartbeatTime = Date.now();
let isWarningOpen = false;

function recordActivity() {
  lastActivityTime = Date.now();
  if (state.user) localStorage.setItem(STORAGE_KEYS.lastActivity, lastActivityTime); // other tabs share the session
}

const hasPrivateState = () => Boolean(state.user) || wouldDiscardInput() || Object.keys(state.healthData).length > 0 || state.ticketData.size > 0;
const expireSession = () => endSession(state.user ? _("You have been signed out.") : _("The screen was cleared for your privacy."));

async function checkIdleTimeout() {
  const latestTime = Math.max(lastActivityTime, Number(localStorage.getItem(STORAGE_KEYS.lastActivity)));
  const elapsedSeconds = (Date.now() - latestTime) / 1000;
  if (elapsedSeconds < 0) {
    // The clock was set back. Restart the timers, which would otherwise wait until it catches up.
    lastActivityTime = lastHeartbeatTime = Date.now();
    localStorage.removeItem(STORAGE_KEYS.lastActivity);
  }
  const warningSeconds = Math.max(state.idleSeconds - IDLE_WARNING_SECONDS, state.idleSeconds / 2);
  if (hasPrivateState() && elapsedSeconds >= state.idleSeconds) return expireSession();
  if (hasPrivateState() && !isWarningOpen && elapsedSeconds >= warningSeconds) {
    isWarningOpen = true;
    const shouldContinue = await requestConfirmation(_("For your privacy, this screen will be cleared in a minute. Do you want to carry on?"));
    isWarningOpen = false;
    if (!shouldContinue && hasPrivateState()) return expireSession();
  }
  // Filling in a long form sends no request, so a heartbeat keeps the server's session alive.
  const isHeartbeatDue = Date.now() - lastHeartbeatTime > (state.idleSeconds * 1000) / HEARTBEATS_PER_TIMEOUT;
  if (state.user && lastActivityTime > lastHeartbeatTime && isHeartbeatDue) {
    lastHeartbeatTime = Date.now();
    const session = await sendRequest("GET", "session").catch(() => null);
    if (session?.user && session.user.id === state.user?.id) applySession(session); // an admin may have changed the programme
  }
}

export function startIdleTimer() {
  for (const type of ["pointerdown", "keydown", "input", "wheel"]) addEventListener(type, recordActivity, { passive: true });
  document.addEventListener("visibilitychange", checkIdleTimeout);
  setInterval(checkIdleTimeout, 1000);
}
