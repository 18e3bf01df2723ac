// The queue of staff entries that could not be sent. Each is encrypted to the clinic's public key, so this
// device cannot decrypt it, and is deleted only after the server acknowledges it.

import { api } from "./api.js";
import { setBanner } from "./dom.js";
import { _, getToday } from "./messages.js";

const CURVE = { name: "ECDH", namedCurve: "P-256" };
/** Statuses that do not depend on the entry, so every later entry would fail too. */
const SERVER_UNUSABLE_STATUSES = [0, 401, 403, 429, 502, 503, 504];
const unreadableIds = new Set();
const failedIds = new Set();

const encodeUtf8 = (text) => new TextEncoder().encode(text);
const encodeBase64 = (bytes) => btoa(Array.from(new Uint8Array(bytes), (byte) => String.fromCharCode(byte)).join(""));

/** The author and public key for offline entries, and the programme for their advice. They grant no read access. */
export const offlineCredentials = {
  get: () => JSON.parse(localStorage.getItem("permit")),
  set: (credentials) => localStorage.setItem("permit", JSON.stringify(credentials)),
  clear: () => localStorage.removeItem("permit"),
};

async function runTransaction(mode, operation) {
  const database = await new Promise((resolve, reject) => {
    const request = indexedDB.open("outbox", 1);
    request.onupgradeneeded = () => request.result.createObjectStore("entries", { keyPath: "id", autoIncrement: true });
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
  return new Promise((resolve, reject) => {
    const transaction = database.transaction("entries", mode, { durability: "strict" });
    const request = operation(transaction.objectStore("entries"));
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
    database.close();
  });
}

async function encryptEntry(entry, publicKey) {
  const { subtle } = crypto;
  const clinicKeyBytes = Uint8Array.from(atob(publicKey), (character) => character.charCodeAt(0));
  const clinicKey = await subtle.importKey("raw", clinicKeyBytes, CURVE, false, []);
  const ephemeralKeys = await subtle.generateKey(CURVE, false, ["deriveBits"]);
  const sharedSecret = await subtle.deriveBits({ name: "ECDH", public: clinicKey }, ephemeralKeys.privateKey, 256);
  const contentKey = await subtle.deriveKey(
    { name: "HKDF", hash: "SHA-256", salt: new Uint8Array(), info: encodeUtf8("cervirisk outbox 1") },
    await subtle.importKey("raw", sharedSecret, "HKDF", false, ["deriveKey"]),
    { name: "AES-GCM", length: 256 },
    false,
    ["encrypt"],
  );
  const iv = crypto.getRandomValues(new Uint8Array(12));
  const ciphertext = await subtle.encrypt({ name: "AES-GCM", iv }, contentKey, encodeUtf8(JSON.stringify(entry)));
  const ephemeralKeyBytes = await subtle.exportKey("raw", ephemeralKeys.publicKey);
  return { format: 2, key: encodeBase64(ephemeralKeyBytes), nonce: encodeBase64(iv), content: encodeBase64(ciphertext) };
}

function describeQueue(count) {
  if (count > unreadableIds.size + failedIds.size) {
    return _("Entries waiting on this device: {n}. They are sealed, and will be sent once staff are signed in and online.", { n: count });
  }
  if (failedIds.size) {
    return _("Entries on this device that the server could not save: {n}. They are being kept, and will be tried again. Tell your admin.", { n: count });
  }
  return _("Entries on this device that this server cannot read: {n}. They are being kept. Tell your admin.", { n: count });
}

/** Update the outbox banner, and return the number of queued entries. */
export async function refreshQueuedCount() {
  const count = await runTransaction("readonly", (store) => store.count()).catch(() => 0);
  setBanner("outbox", count ? describeQueue(count) : null);
  return count;
}

/** Return the `{ticketNumber, key}` of each queued entry. An entry of format 1 has neither. */
export const listQueuedEntries = () => runTransaction("readonly", (store) => store.getAll());

/** Queue `entry`, which has its `author`, `key` and `date`. Only `metadata` stays readable on this device. */
export async function queueEntry(entry, publicKey, metadata) {
  const sealed = await encryptEntry(entry, publicKey);
  await runTransaction("readwrite", (store) => store.add({ ...metadata, sealed }));
  await refreshQueuedCount();
}

/** Send the queued entries oldest first, skipping any that fails. Return the status of each accepted entry. */
export function flushOutbox() {
  return navigator.locks.request("outbox", async () => {
    const statuses = [];
    failedIds.clear();
    for (const { id, sealed } of await listQueuedEntries()) {
      if (unreadableIds.has(id)) continue;
      try {
        const { status } = await api.post("outbox", sealed);
        statuses.push(status);
        if (["saved", "held"].includes(status)) await runTransaction("readwrite", (store) => store.delete(id));
      } catch (error) {
        if (SERVER_UNUSABLE_STATUSES.includes(error.status)) break;
        if (error.status === 422) unreadableIds.add(id);
        else failedIds.add(id);
      }
    }
    await refreshQueuedCount();
    return statuses;
  });
}
