// A ticket is the number under which this device knows a woman whose entries it has queued.
// What is persisted has no name or health data. Those are in `state.ticketData`, until a reload or the idle timeout.

import { _, getToday } from "../messages.js";
import { listQueuedEntries } from "../outbox.js";
import { state } from "../session.js";
import { loadPatient } from "./shared.js";

const STORAGE_KEY = "tickets";

/** Return `{number, time, date, patientId?, registration?}` for each ticket, oldest first. */
export const listTickets = () => JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
export const findTicket = (number) => listTickets().find((ticket) => ticket.number === Number(number));
export const findPatientTicket = (patientId) => listTickets().findLast((ticket) => ticket.patientId === patientId);

/** Add a ticket that identifies her by `patientId` or `registration`, and delete earlier days' that are fully sent. */
export function createTicket(identity) {
  return navigator.locks.request(STORAGE_KEY, async () => {
    const queuedNumbers = (await listQueuedEntries()).map(({ ticketNumber = 0 }) => ticketNumber);
    const tickets = listTickets();
    const number = Math.max(0, ...queuedNumbers, ...tickets.map((ticket) => ticket.number)) + 1;
    const ticket = { number, time: new Date().toISOString(), date: getToday(), ...identity };
    const retained = tickets.filter((other) => other.date >= ticket.date || queuedNumbers.includes(other.number));
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...retained, ticket]));
    return ticket;
  });
}

/**
 * A `Subject` is whom an entry is about: `{ticket, patient, person, entries, isPartial}`. `patient` is her chart and
 * `person` her typed details; at most one is set. `entries` were queued after `patient` was loaded.
 * `isPartial` means that this device no longer has her earlier queued entries in memory.
 */
export const getTicketSubject = (ticket) => ({ ticket, entries: [], isPartial: true, ...state.ticketData.get(ticket.number) });

const listQueuedKeys = async (ticket) =>
  (await listQueuedEntries()).filter(({ ticketNumber }) => ticketNumber === ticket.number).map(({ key }) => key);

export async function hasQueuedEntries(patient) {
  const ticket = findPatientTicket(patient.id);
  return Boolean(ticket) && (await listQueuedKeys(ticket)).length > 0;
}

/** Return the subject for a chart, with the queued entries that the chart lacks. */
export async function loadPatientSubject(patient) {
  const ticket = findPatientTicket(patient.id);
  if (!ticket) return { patient, entries: [] };
  const known = getTicketSubject(ticket);
  if (known.patient === patient) return known;
  const queuedKeys = await listQueuedKeys(ticket);
  const entries = known.entries.filter(({ key }) => queuedKeys.includes(key));
  return { ticket, patient, entries, isPartial: entries.length < queuedKeys.length };
}

/** Return the subject of a route's segments: none for a new woman, a patient's id, or "ticket" and its number. */
export async function loadSubject(patientId, ticketNumber) {
  if (!patientId) return { entries: [] };
  if (patientId !== "ticket") return loadPatientSubject(await loadPatient(patientId));
  const ticket = findTicket(ticketNumber);
  if (!ticket) throw new Error(_("This device has no such ticket."));
  return getTicketSubject(ticket);
}

export const getSubjectName = ({ patient, person }) => (patient ?? person)?.name;

/** Return the path of the page that shows all that this device knows of `subject`. */
export function getSubjectPath({ patient, person, ticket, entries }) {
  if (patient && !entries.length) return `patient/${patient.id}`;
  return patient || person ? `queued/${ticket.number}` : "tickets";
}
