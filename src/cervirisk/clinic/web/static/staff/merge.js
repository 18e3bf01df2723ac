// Merging two records, undoing a merge, and moving an entry to another patient.

import { api } from "../api.js";
import { getKindLabel } from "../check/answers.js";
import { createPagedList, renderBackLink, renderButton, renderIcon } from "../components.js";
import { createClickListener, html, navigateTo, nothing, requestConfirmation, showPage } from "../dom.js";
import { renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { blockDoubleTap } from "../guards.js";
import { _, formatDate, formatTime } from "../messages.js";
import { state } from "../session.js";
import { describePatient, renderClosedTag, renderComparison } from "./identity.js";
import { listResultLabels } from "./result-labels.js";
import { joinDetails, loadPatient } from "./shared.js";

const SUGGESTION_FIELDS = ["name", "birth_date", "birth_date_estimated", "age", "number", "phone", "other_phones", "address"];

/** Show a page on which staff find another patient, and then `renderChoice(other)` beside `patient`. */
async function showPatientPicker(pageName, patient, { heading, introduction, renderChoice }) {
  let other = null;
  let list = null;

  function selectPatient(selected) {
    other = selected;
    updatePage();
    blockDoubleTap();
  }
  const renderRow = (row) => html`<li><button type="button" class="row" @click=${createClickListener(() => selectPatient(row))}>
    <span class="grow"><strong><bdi>${row.name}</bdi></strong><span class="muted">${describePatient(row)}</span></span>
    ${renderClosedTag(row)}${renderIcon("next")}</button></li>`;
  const excludePatient = (page) => ({ ...page, items: page.items.filter(({ id }) => id !== patient.id) });

  async function searchPatients(query) {
    const fetchPage = async (cursor) => excludePatient(await api.post("patients/search", query, { query: { cursor } }));
    const page = await fetchPage();
    list = page.items.length ? createPagedList(page, fetchPage, renderRow) : html`<p class="card" role="status">${_("No patient matches.")}</p>`;
    updatePage();
  }

  const query = Object.fromEntries(SUGGESTION_FIELDS.map((field) => [field, patient[field]]));
  const suggestions = excludePatient(await api.post("patients/matches", query));
  if (suggestions.items.length) list = html`<h2>${_("Similar patients")}</h2>${createPagedList(suggestions, null, renderRow)}`;
  const searchField = renderField("text", _("Find a patient"), { type: "search", maxLength: 200 });
  const updatePage = showPage(pageName, () => html`
    ${renderBackLink(`patient/${patient.id}`, patient.name)}
    <h1>${heading}</h1>
    <p>${introduction}</p>
    ${other
      ? html`<section class="card">
          ${renderComparison(patient, other, { leftHeading: _("This record"), rightHeading: _("The other record") })}
          ${renderChoice(other)}${renderButton(_("Choose someone else"), () => selectPatient(null))}</section>`
      : [renderForm({ onSubmit: searchPatients, submitLabel: _("Search"), buttonClass: "secondary", role: "search" }, searchField), list]}`);
}

/** Merge `source` into `target` after a confirmation, and return whether it was confirmed. */
export async function mergePatients(target, source) {
  const question = _("Merge {source} into {target}? Do this only if they are one woman. You can undo it on her chart.", { source: source.name, target: target.name });
  if (!(await requestConfirmation(question))) return false;
  await api.post(`patients/${target.id}/merges`, { patient_id: source.id });
  state.healthData = {};
  return true;
}

async function showMerge(patientId) {
  const patient = await loadPatient(patientId);
  async function mergeRecord(other) {
    if (await mergePatients(patient, other)) navigateTo(`patient/${patient.id}`, _("The records have been merged."));
  }
  await showPatientPicker("merge", patient, {
    heading: _("Merge with another record"),
    introduction: _("Every entry of the other record joins this one. Where their details differ, this record's are shown."),
    renderChoice: (other) => renderButton(_("They are one woman: merge"), () => mergeRecord(other), { className: "button" }),
  });
}

async function showMove(patientId, entryId) {
  const patient = await loadPatient(patientId);
  const entry = [...patient.results, ...patient.assessments].find(({ id }) => id === entryId);
  if (!entry) throw new Error(_("There is no such record."));
  async function moveEntry(other) {
    await api.post(`patients/${patient.id}/entries/${entryId}/move`, { patient_id: other.id });
    state.healthData = {};
    navigateTo(`patient/${other.id}`, _("The entry has been moved to this record."));
  }
  const entryLabels = entry.kind ? [getKindLabel(entry.kind), ...listResultLabels(entry)] : [_("Assessment")];
  await showPatientPicker("move", patient, {
    heading: _("Move an entry to another woman"),
    introduction: html`<strong>${joinDetails(...entryLabels, formatDate(entry.date))}</strong>`,
    renderChoice: (other) => renderButton(_("Move it to the other record"), () => moveEntry(other), { className: "button" }),
  });
}

/** Render the records that were merged into a chart, each with a button that separates it again. */
export function renderMerges({ id, merges }) {
  async function undoMerge(merge) {
    const question = _("Give {name} her own record again? Entries made since the merge stay here.", { name: merge.name });
    if (!(await requestConfirmation(question))) return;
    await api.delete(`patients/${id}/merges/${merge.id}`);
    navigateTo(`patient/${id}`, _("The merge has been undone."));
  }
  const renderMerge = (merge) => html`<li><strong><bdi>${merge.name}</bdi></strong>
    <span class="muted line">${describePatient(merge)}</span>
    <span class="muted line small">${joinDetails(formatTime(merge.at), merge.by)}</span>
    ${renderButton(_("Undo the merge"), () => undoMerge(merge))}</li>`;
  return merges.length ? html`<h2>${_("Merged records")}</h2><ul class="list review-list">${merges.map(renderMerge)}</ul>` : nothing;
}

export const routes = { merge: showMerge, move: showMove };
