// The women whose entries are queued on this device: the list, and each one's entries and next step.

import { getKindLabel } from "../check/answers.js";
import { renderIcon, renderTag } from "../components.js";
import { html, nothing, redirectTo, render, showPage } from "../dom.js";
import { _, formatTime } from "../messages.js";
import { listQueuedEntries } from "../outbox.js";
import { computeSubjectAdvice, renderComputedAdvice } from "./offline-advice.js";
import { createStorageNotice } from "./offline-storage.js";
import { findPatientTicket, findTicket, getSubjectName, getTicketSubject, listTickets } from "./offline-tickets.js";
import { listResultLabels } from "./result-labels.js";
import { joinDetails, renderAssessButton } from "./shared.js";

export const formatTicket = ({ number }) => _("Ticket {number}", { number });

const filterByTicket = (queuedEntries, { number }) => queuedEntries.filter(({ ticketNumber }) => ticketNumber === number);
const renderStatus = (isWaiting) => (isWaiting ? renderTag(_("Waiting to be sent"), "pending") : renderTag(_("Sent")));

function renderEntryRows({ key, assessment, results = [] }, queuedEntries) {
  const status = renderStatus(queuedEntries.some((queued) => queued.key === key));
  const texts = results.map((result) => joinDetails(getKindLabel(result.kind), ...listResultLabels(result)));
  return [...(assessment ? [_("Her answers")] : []), ...texts].map(
    (text) => html`<li class="row"><span class="grow"><strong>${text}</strong><span class="tags">${status}</span></span></li>`,
  );
}

export async function showQueuedPage(ticketNumber) {
  const ticket = findTicket(ticketNumber);
  if (!ticket) return redirectTo("tickets");
  const subject = getTicketSubject(ticket);
  const name = getSubjectName(subject);
  if (!name) return redirectTo(`visit/ticket/${ticket.number}`);
  const queuedEntries = await listQueuedEntries();
  showPage("queued", () => html`
    <h1><bdi>${name}</bdi></h1>
    <p class="card ticket"><strong>${formatTicket(ticket)}</strong>
      ${_("Write this number on her card and on any sample. It finds her again while there is no network.")}</p>
    ${renderComputedAdvice(computeSubjectAdvice(subject), subject)}
    <ul class="list">${subject.entries.map((entry) => renderEntryRows(entry, queuedEntries))}</ul>
    <div class="button-row">
      <a class="button secondary" href="#/visit/ticket/${ticket.number}">${_("Add a result or treatment")}</a>
      <a class="button secondary" href="#/assess/ticket/${ticket.number}">${_("Risk questionnaire")}</a>
    </div>
    ${renderAssessButton()}
    <a class="button secondary" href="#/tickets">${_("Women seen offline")}</a>`, { isHeadingPrivate: true });
}

async function showTickets() {
  const queuedEntries = await listQueuedEntries();
  const tickets = listTickets().reverse();
  const storageNotice = createStorageNotice();
  function renderTicket(ticket) {
    const name = getSubjectName(getTicketSubject(ticket));
    return html`<li><a class="row" href="#/queued/${ticket.number}"><span class="grow">
      <strong>${formatTicket(ticket)}${name && html` · <bdi>${name}</bdi>`}</strong>
      <span class="muted">${formatTime(ticket.time)}</span>
      <span class="tags">${renderStatus(filterByTicket(queuedEntries, ticket).length)}</span></span>${renderIcon("next")}</a></li>`;
  }
  showPage("tickets", () => html`
    <h1>${_("Women seen offline")}</h1>
    ${renderAssessButton()}
    ${storageNotice}
    ${tickets.length ? html`<ul class="list" data-rows>${tickets.map(renderTicket)}</ul>` : html`<p class="card">${_("Nobody is waiting.")}</p>`}
    <p class="muted">${_("For privacy, names leave this list when the app is closed or left idle. The entries are kept.")}</p>`);
}

/** Return an element for a chart, which says so if the chart lacks entries that were made on this device. */
export function renderWaitingCard(patient) {
  const ticket = findPatientTicket(patient.id);
  if (!ticket) return nothing;
  const container = document.createElement("div");
  listQueuedEntries().then((queuedEntries) => {
    const isWaiting = filterByTicket(queuedEntries, ticket).length > 0;
    if (!isWaiting && getTicketSubject(ticket).patient !== patient) return;
    render(html`<section class="card warning" data-waiting>
      <p>${renderStatus(isWaiting)} ${_("This chart and its advice lack the entries that were made offline.")}</p>
      <a class="button no-print" href="#/queued/${ticket.number}">${formatTicket(ticket)}</a></section>`, container);
  });
  return container;
}

export const offlineRoutes = { queued: showQueuedPage, tickets: showTickets };
