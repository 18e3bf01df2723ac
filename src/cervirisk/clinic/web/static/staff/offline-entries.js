// Saves an entry on the server, or else queues it under the woman's ticket.

import { api } from "../api.js";
import { clearUnsaved } from "../guards.js";
import { getToday } from "../messages.js";
import { offlineCredentials, queueEntry } from "../outbox.js";
import { sendQueuedEntries, state } from "../session.js";
import { createTicket, hasQueuedEntries, loadPatientSubject } from "./offline-tickets.js";
import { showQueuedPage } from "./queued.js";

const isTransient = ({ status }) => [0, 401, 429].includes(status) || status >= 500;

async function queueForSubject(subject, content, key, { author, publicKey }) {
  const { patient, person, entries, isPartial } = subject;
  const ticket = subject.ticket ?? (await createTicket(patient ? { patientId: patient.id } : { registration: { author, key } }));
  const entry = { ...content, author, key, date: getToday(), patient_id: patient?.id ?? ticket.patientId };
  if (subject.ticket && !patient) {
    // A name that was typed from memory is compared with her record, in case the ticket number is wrong.
    Object.assign(entry, { registration: ticket.registration, person: { name: person.name, age: person.age } });
  }
  await queueEntry(entry, publicKey, { ticketNumber: ticket.number, key });
  state.ticketData.set(ticket.number, { patient, person, isPartial, entries: [...entries, entry] });
  return ticket;
}

/**
 * POST `body` to `path`, and return the response. After a transient failure, queue `content`, which is
 * `{assessment, results}`, under the same idempotency key; then show her next step, and return null.
 * A ticket with no chart is always queued, since only the server can resolve it to a patient. So is an entry
 * for a patient who has queued entries: the rules read the order of arrival, so it must not overtake them.
 */
export async function saveEntry(subject, path, body, content) {
  const credentials = offlineCredentials.get() ?? subject.credentials;
  const key = crypto.randomUUID();
  const mustQueue = subject.patient ? await hasQueuedEntries(subject.patient) : Boolean(subject.ticket);
  if (!mustQueue) {
    try {
      return await api.post(path, body, { idempotencyKey: key });
    } catch (error) {
      if (!isTransient(error) || !credentials) throw error;
    }
  }
  const ticket = await queueForSubject(subject.patient ? await loadPatientSubject(subject.patient) : subject, content, key, credentials);
  clearUnsaved();
  // Shown directly, since the router refuses this page if her session has expired meanwhile.
  history.pushState(null, "", `#/queued/${ticket.number}`);
  await showQueuedPage(ticket.number);
  if (mustQueue) sendQueuedEntries();
  return null;
}
