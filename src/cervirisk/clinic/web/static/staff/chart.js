// A patient's chart.

import { renderAdvice, renderEstimate } from "../advice.js";
import { html, nothing, redirectTo, showPage } from "../dom.js";
import { _, formatDate, formatYesNo, getToday, items, labels } from "../messages.js";
import { state } from "../session.js";
import { renderRecallCard } from "./appointments.js";
import { describePatient, renderClosedTag } from "./identity.js";
import { renderMerges } from "./merge.js";
import { renderWaitingCard } from "./queued.js";
import { formatPrecancerRisk, loadPatient } from "./shared.js";
import { renderTimeline } from "./timeline.js";

function renderAction({ text, checklist }, step) {
  const isDueLater = ["return_later", "not_yet"].includes(step.code);
  return html`<p class="strong">${isDueLater ? _("From {due}: {action}", { due: formatDate(step.due), action: text }) : text}</p>
    ${checklist.length ? html`<p>${_("She is eligible for ablation only if all of these are true:")}</p>
      <ul class="ablation-checklist">${checklist.map((criterion) => html`<li>${criterion}</li>`)}</ul>` : nothing}`;
}

function renderStaffCard(patient) {
  const { advice: { next_step: step }, action, precancer_source, symptoms, hiv } = patient;
  return html`<section class="card no-print" data-for-staff>
    <h2>${_("For staff")}</h2>
    ${action && renderAction(action, step)}
    ${precancer_source && html`<p><strong>${formatPrecancerRisk(patient)}</strong><br /><span class="muted small">${precancer_source}</span></p>`}
    ${step.since && html`<p>${_("She has been waiting since {since}.", { since: formatDate(step.since) })}</p>`}
    <ul class="chips">
      ${symptoms.map((name) => html`<li class="urgent">${labels.SYMPTOMS[name]}</li>`)}
      <li>${items.hiv.label}: ${formatYesNo(hiv)}</li>
    </ul>
  </section>`;
}

async function showChart(patientId) {
  const patient = await loadPatient(patientId);
  if (patient.id !== patientId) return redirectTo(`patient/${patient.id}`);
  const { name, advice, examined } = patient;
  const renderPage = () => html`
    <h1><bdi>${name}</bdi></h1>
    <p class="muted subtitle">${describePatient(patient)}
      ${renderClosedTag(patient)}<span class="print-only"> · ${formatDate(getToday())}</span></p>
    ${renderWaitingCard(patient)}
    <a class="button no-print" href="#/visit/${patientId}">${_("Record a visit")}</a>
    <div class="button-row no-print">
      <a class="button secondary" href="#/record/${patientId}">${_("Add a result")}</a>
      <a class="button secondary" href="#/assess/${patientId}">${_("Risk questionnaire")}</a>
    </div>
    <div class="chart-columns"><div>
      ${patient.closed_reason === "died" ? html`<p class="card">${_("She has died. She is on no list, and no result puts her back on one.")}</p>` : html`
        ${renderStaffCard(patient)}
        ${renderAdvice(advice)}
        ${renderEstimate(_("Questionnaire estimate"), advice)}
        ${examined && html`<div class="no-print">${renderEstimate(_("After examination (staff only)"), examined)}</div>`}`}
    </div><div>
      ${patient.closed_reason === "died" ? nothing : renderRecallCard(patient, () => updatePage())}
      ${renderTimeline(patient)}
      <div class="no-print">
        ${renderMerges(patient)}
        <a class="button secondary" href="#/details/${patientId}">${_("Edit her details")}</a>
        <a class="button secondary" href="#/merge/${patientId}">${_("Merge with another record")}</a>
        ${state.user?.role === "admin" ? html`<a class="button secondary" href="#/audit/${patientId}">${_("Who read or changed this record")}</a>` : nothing}
      </div>
    </div></div>`;
  const updatePage = showPage("patient", renderPage, { isHeadingPrivate: true });
}

export const routes = { patient: showChart };
