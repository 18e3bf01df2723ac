// A chart's entries in one list, newest first. Only results that count are printed, without the staff's remarks.

import { renderProvenance } from "../advice.js";
import { api } from "../api.js";
import { buildAnswerRows, getKindLabel } from "../check/answers.js";
import { renderButton, renderDefinitions, renderTag } from "../components.js";
import { createClickListener, html, navigateTo, nothing, requestConfirmation } from "../dom.js";
import { _, formatDate, formatShortDate, formatTime } from "../messages.js";
import { formatCallOutcome } from "./calls.js";
import { renderCorrection, sendCorrection } from "./corrections.js";
import { listResultLabels } from "./result-labels.js";
import { joinDetails } from "./shared.js";

const strikeIfWithdrawn = ({ withdrawn }, content) =>
  withdrawn ? html`<del>${content}</del> ${renderTag(_("Withdrawn"))}` : content;

const renderAuthor = ({ by }) => (by ? html`<bdi class="muted small line no-print">${by}</bdi>` : nothing);

function renderResult(patient, entry) {
  const { id, kind, date, result, finding, remark, reported } = entry;
  const tagClass = finding === "suspected_cancer" ? "positive" : (result ?? "");
  const sample = patient.replaced_results.find(({ replaced_by }) => replaced_by === id);
  const content = html`<strong>${getKindLabel(kind)}</strong>
    ${listResultLabels(entry).map((label) => html`${renderTag(label, entry.withdrawn ? "" : tagClass)} `)}
    ${remark && html`<bdi class="remark line no-print">${remark}</bdi>`}`;
  return html`${strikeIfWithdrawn(entry, content)}
    ${reported ? html`<span class="muted small line">${_("as she reported")}</span>` : nothing}
    ${sample && sample.date !== date ? html`<span class="muted small line">${_("Sample taken on {date}", { date: formatShortDate(sample.date) })}</span>` : nothing}
    ${renderAuthor(entry)}
    ${patient.contradicted_results.includes(id)
      ? html`<p class="note no-print">${_("This test is both positive and negative on one day. If one is a mistake, correct it.")}</p>` : nothing}
    <div class="entry-links no-print"><a class="link" href="#/record/${patient.id}/${id}">${_("Correct")}</a>
      <a class="link" href="#/move/${patient.id}/${id}">${_("Move")}</a></div>`;
}

function renderAssessment(patient, assessment) {
  const { id, withdrawn, next_step } = assessment;
  async function toggleWithdrawal() {
    if (!withdrawn && !(await requestConfirmation(_("Withdraw this entry? It will stay in the record, and no longer count.")))) return;
    await sendCorrection(`patients/${patient.id}/entries/${id}`, { withdrawn }, { withdrawn: !withdrawn });
    navigateTo(`patient/${patient.id}`, _("Saved."));
  }
  return html`<details class="inline-details">
    <summary>${strikeIfWithdrawn(assessment, joinDetails(_("Assessment"), assessment.by))}</summary>
    <p class="strong">${next_step.title}</p>
    ${renderDefinitions(buildAnswerRows(assessment))}
    ${renderProvenance(assessment)}
    <div class="entry-links">
      <button type="button" class="link" ?data-withdraw=${!withdrawn} @click=${createClickListener(toggleWithdrawal)}>${withdrawn ? _("Restore") : _("Withdraw")}</button>
      <a class="link" href="#/move/${patient.id}/${id}">${_("Move")}</a></div>
  </details>`;
}

function describeRecallEntry(entry) {
  const { kind, phone, date, is_given } = entry;
  if (kind === "appointment") return _("Appointment on {date}", { date: formatShortDate(date) });
  if (kind === "call") return joinDetails(phone ? _("Call to {phone}", { phone }) : _("Home visit"), formatCallOutcome(entry));
  return is_given ? _("She agrees to text messages on {phone}", { phone }) : _("She wants no more text messages");
}

function renderRecallEntry(patient, entry) {
  const { id, note, withdrawn, withdrawn_at, withdrawn_by } = entry;
  async function undoEntry() {
    await api.delete(`patients/${patient.id}/recall-entries/${id}`);
    navigateTo(`patient/${patient.id}`, _("Saved."));
  }
  return html`${strikeIfWithdrawn(entry, html`<strong>${describeRecallEntry(entry)}</strong>${note && html`<bdi class="remark line">${note}</bdi>`}`)}
    ${renderAuthor(entry)}
    ${withdrawn
      ? html`<span class="muted small line">${_("Undone by {name}, {time}", { name: withdrawn_by, time: formatTime(withdrawn_at) })}</span>`
      : renderButton(_("Undo"), undoEntry, { className: "link" })}`;
}

/** Return `{ day, time, isPrinted, content }` for each entry. `day` may be partial, or "" if it is unknown. */
function listEvents(patient) {
  const buildEvent = (day, time, content, isPrinted = false) => ({ day: day ?? "", time: Date.parse(time), content, isPrinted });
  // A call's own event already shows the closure that it, or its undoing, caused.
  const callTimes = new Set(patient.recall_entries.flatMap(({ recorded, withdrawn_at }) => [recorded, withdrawn_at]));
  const corrections = patient.corrections.filter(({ at }) => !callTimes.has(at));
  return [
    ...patient.results.map((entry) => buildEvent(entry.date, entry.recorded, renderResult(patient, entry), !entry.withdrawn)),
    ...patient.assessments.map((entry) => buildEvent(entry.date, entry.recorded, renderAssessment(patient, entry))),
    ...patient.recall_entries.map((entry) => buildEvent(entry.recorded.slice(0, 10), entry.recorded, renderRecallEntry(patient, entry))),
    ...corrections.map((entry) => buildEvent(entry.at.slice(0, 10), entry.at, renderCorrection(entry))),
  ];
}

export function renderTimeline(patient) {
  const events = listEvents(patient).sort((a, b) => b.day.localeCompare(a.day) || b.time - a.time);
  const getPrintClass = (shownEvents) => (shownEvents.some(({ isPrinted }) => isPrinted) ? "" : "no-print");
  const renderDay = ([day, dayEvents]) => html`<li class=${getPrintClass(dayEvents)}><h3>${day ? formatDate(day) : _("Date not known")}</h3>
    <ul>${dayEvents.map((event) => html`<li class="event ${getPrintClass([event])}">${event.content}</li>`)}</ul></li>`;
  const days = [...new Set(events.map(({ day }) => day))].map((day) => [day, events.filter((event) => event.day === day)]);
  return events.length ? html`<section class=${getPrintClass(events)}><h2>${_("History")}</h2><ol class="timeline">${days.map(renderDay)}</ol></section>` : nothing;
}
