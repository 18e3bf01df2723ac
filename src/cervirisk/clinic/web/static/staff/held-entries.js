// Offline entries that the server could not save: their cards, and the form that corrects one.

import { api } from "../api.js";
import { buildAnswerRows, getKindLabel } from "../check/answers.js";
import { formatDateInput, parsePartialDate } from "../check/partial-date.js";
import { renderBackLink, renderButton, renderDefinitions } from "../components.js";
import { html, navigateTo, nothing, redirectTo, requestConfirmation, showPage } from "../dom.js";
import { renderCheckbox, renderField, renderSelect } from "../fields.js";
import { renderForm } from "../forms.js";
import { _, formatShortDate, formatTime, getToday, labels } from "../messages.js";
import { buildDetailRows, describePatient } from "./identity.js";
import { getProgramme } from "./offline-advice.js";
import { computeAdvice } from "./offline-rules.js";
import { listResultLabels } from "./result-labels.js";
import { FIELD_LABELS, loadPatient } from "./shared.js";
import { createIdentitySection, readPerson, renderAgeField } from "./visit-identity.js";

/** Whether a step needs a clinician does not depend on age, so any age serves for an entry that has none. */
const PLACEHOLDER_AGE = 35;

const getResults = ({ result, results = [] }) => (result ? [result] : results);
const getPatientId = ({ entry }) => entry.patient_id ?? entry.assessment?.patient_id;
const getPerson = ({ entry: { assessment, person } }) => ({ age: assessment?.answers?.age, ...person, ...assessment?.patient });
const getName = (heldEntry) => heldEntry.patient_name ?? getPerson(heldEntry).name ?? _("Her record has been erased");

/** Return whether the rules refer her on this entry alone. Its dates may be the mistake, so its results count as today's. */
export function isHeldEntryUrgent({ entry }) {
  const date = getToday();
  try {
    const assessment = { ...entry.assessment, answers: { ...entry.assessment?.answers, age: PLACEHOLDER_AGE } };
    const results = getResults(entry).map((result) => ({ ...result, date }));
    return computeAdvice({}, [{ date, assessment, results }], date, getProgramme()).step.code === "see_clinician";
  } catch {
    return true; // the entry is invalid, so nothing shows that it can wait
  }
}

/** Fetch every page, because an urgent entry may be on any of them. */
export async function loadHeldEntries(cursor) {
  const { items, next } = await api.get("outbox", { cursor });
  return next ? [...items, ...(await loadHeldEntries(next))] : items;
}

async function dismissHeldEntry(heldEntry) {
  if (!(await requestConfirmation(_("Delete this entry for {name}? This cannot be undone.", { name: getName(heldEntry) })))) return;
  await api.delete(`outbox/${heldEntry.id}`);
  navigateTo("worklist");
}

export function renderHeldEntry(heldEntry) {
  const { id, entry, problem, by, received, patient_name, registration_id } = heldEntry;
  const detailRows = buildDetailRows({ ...entry.assessment?.patient, name: null });
  const resultRows = getResults(entry).map((result) => ({
    label: `${getKindLabel(result.kind)}, ${formatShortDate(parsePartialDate(String(result.date)))}`,
    value: listResultLabels(result).join(", "),
  }));
  return html`<section class="card warning" data-held>
    <p class="eyebrow">${_("An offline entry could not be saved")}</p>
    <h2><bdi>${getName(heldEntry)}</bdi></h2>
    ${isHeldEntryUrgent(heldEntry) ? html`<p class="alert"><strong>${_("See first")}:</strong> ${_("She needs a nurse or doctor")}</p>` : nothing}
    <p>${problem}</p>
    <p class="muted">${by} · ${formatTime(received)}</p>
    ${renderDefinitions([...resultRows, ...detailRows, ...buildAnswerRows(entry.assessment ?? {})])}
    <a class="button ${registration_id ? "secondary" : ""}" href="#/held/${id}">${_("Check and save")}</a>
    ${patient_name && html`<a class="button secondary" href="#/patient/${getPatientId(heldEntry)}">${_("Open her record")}</a>`}
    ${renderButton(_("Delete this entry"), () => dismissHeldEntry(heldEntry))}
  </section>`;
}

/** `prefix` makes the names of this result's controls unique. A result that she reported may have no date. */
function renderResultFields({ kind, date, result }, prefix, isReported) {
  const dateOptions = { value: date ? formatDateInput(String(date)) : "", isRequired: !isReported, hint: _("Day/month/year") };
  return html`<fieldset class="card"><legend>${getKindLabel(kind)}${isReported ? html` · ${_("as she reported")}` : nothing}</legend>
    ${renderField(`${prefix}_date`, FIELD_LABELS.date, dateOptions)}
    ${result ? renderSelect(`${prefix}_result`, FIELD_LABELS.result, labels.RESULT_VALUES, { value: result }) : nothing}
    ${renderCheckbox(`${prefix}_omitted`, _("Leave this out"))}
  </fieldset>`;
}

function readResults(results, listName, values) {
  return results.flatMap((original, index) => {
    const getValue = (field) => values[`${listName}_${index}_${field}`];
    if (getValue("omitted")) return [];
    const result = getValue("result") ?? original.result;
    const dateText = getValue("date").trim();
    const date = dateText ? (parsePartialDate(dateText) ?? dateText) : null; // the server rejects text that is no date
    return [{ ...original, ...(result === original.result ? {} : { grade: null, types: [] }), result, date }];
  });
}

async function showHeldEntry(heldId) {
  const heldEntry = (await loadHeldEntries()).find(({ id }) => id === heldId);
  if (!heldEntry) return redirectTo("worklist");
  const { entry, problem } = heldEntry;
  const [results, history] = [getResults(entry), entry.assessment?.history ?? []];
  let patient = heldEntry.patient_name ? await loadPatient(getPatientId(heldEntry)) : null;
  const identity = createIdentitySection(getPerson(heldEntry), (chart) => {
    patient = chart;
    updatePage();
  });

  async function saveCorrection(values) {
    const assessment = entry.assessment || !patient ? {
      ...entry.assessment,
      answers: { ...entry.assessment?.answers, age: readPerson(values).age },
      history: readResults(history, "history", values),
      patient_id: patient?.id,
      ...(patient ? { patient: null } : identity.readFields(values)),
    } : null;
    const body = { patient_id: patient?.id, assessment, results: readResults(results, "results", values) };
    const response = await api.post(`outbox/${heldId}`, body).catch(identity.handleError);
    if (response) navigateTo(`patient/${response.patient_id}`, _("Saved."));
  }

  const renderPatient = () => html`<div class="card"><h2><bdi>${patient.name}</bdi></h2><p class="muted">${describePatient(patient)}</p>
    ${entry.assessment ? renderAgeField(getPerson(heldEntry).age) : nothing}</div>`;
  const updatePage = showPage("held", () => html`
    ${renderBackLink("worklist", _("Worklist"))}
    <h1>${_("Correct an offline entry")}</h1>
    <p class="note">${problem}</p>
    ${renderForm({ onSubmit: saveCorrection, isGuarded: true, className: "" }, [
      patient ? renderPatient() : identity.template,
      results.map((result, index) => renderResultFields(result, `results_${index}`, false)),
      history.map((result, index) => renderResultFields(result, `history_${index}`, true)),
    ])}`);
  identity.findCandidates();
}

export const routes = { held: showHeldEntry };
