// Adding or correcting a result.

import { getKindLabel } from "../check/answers.js";
import { renderBackLink } from "../components.js";
import { html, navigateTo, nothing, showPage } from "../dom.js";
import { renderCheckbox, renderChoices, renderField, renderSelect } from "../fields.js";
import { renderForm } from "../forms.js";
import { _, getDatePrecision, getToday, labels } from "../messages.js";
import { selectChanges, sendCorrection } from "./corrections.js";
import { saveEntry } from "./offline-entries.js";
import { saveWithConflictQuestion } from "./result-conflict.js";
import { FIELD_LABELS, loadPatient } from "./shared.js";

const KINDS_WITHOUT_RESULT = ["treatment", "examination"];

function renderOptionalSelect(field, choices, initialValues) {
  const options = { value: initialValues[field], isRequired: false };
  return renderSelect(field, FIELD_LABELS[field], { "": _("Not recorded"), ...choices }, options);
}

/** Each kind's field has its own position, so that a value chosen for one kind is never kept for another. */
function renderDetailFields({ kind, result }, initialValues) {
  const isPositive = result === "positive";
  const types = initialValues.types ?? [];
  const typeChoices = { ...Object.fromEntries(types.map((type) => [type, type])), ...labels.HPV_TYPES };
  const typeOptions = { value: types, className: "hpv-types", help: html`<p class="hint">${_("Tick any that the test found.")}</p>` };
  return [
    kind === "hpv" && isPositive ? renderChoices("types", FIELD_LABELS.types, typeChoices, typeOptions) : nothing,
    Object.entries(labels.GRADES).map(([gradedKind, grades]) =>
      kind === gradedKind && isPositive ? renderOptionalSelect("grade", grades, kind === initialValues.kind ? initialValues : {}) : nothing),
    kind === "treatment" ? renderOptionalSelect("method", labels.TREATMENT_METHODS, initialValues) : nothing,
    kind === "examination" ? renderOptionalSelect("finding", labels.EXAMINATION_FINDINGS, initialValues) : nothing,
  ];
}

async function showResultForm(patientId, entryId) {
  const patient = await loadPatient(patientId);
  const entry = patient.results.find(({ id }) => id === entryId);
  const initialValues = entry ? { ...entry } : { date: getToday() };
  const hasExactDate = getDatePrecision(initialValues.date) === "day";
  const kindChoices = { ...labels.RESULT_KINDS, examination: getKindLabel("examination") };
  const selection = { kind: initialValues.kind, result: initialValues.result };

  function updateSelection({ target }) {
    selection[target.name] = target.value;
    if (KINDS_WITHOUT_RESULT.includes(selection.kind)) selection.result = initialValues.result;
    updatePage();
  }

  async function saveResult({ kind, date, result, types = [], grade, method, finding, remark, withdrawn, why }) {
    const details = { types, grade: grade || null, method: method || null, finding: finding || null, remark };
    const values = { kind, date: date || entry.date, result: result || null, ...details };
    if (entry) {
      const changes = selectChanges({ ...values, withdrawn }, initialValues);
      await sendCorrection(`patients/${patientId}/entries/${entry.id}`, entry, changes, why);
    } else {
      const body = { ...values, in_clinic_time: true };
      // Nobody can be asked when a queued entry arrives, so it keeps the default `on_conflict`.
      const sendResult = (on_conflict) => saveEntry({ patient }, `patients/${patientId}/results`, { ...body, on_conflict }, { results: [body] });
      const chart = await saveWithConflictQuestion(sendResult, patient.name);
      if (!chart) return;
    }
    navigateTo(`patient/${patientId}`, _("Saved."));
  }

  const resultOptions = { value: initialValues.result, isRequired: !entry || Boolean(entry.result), onChange: updateSelection };
  const resultChoices = resultOptions.isRequired ? labels.RESULT_VALUES : { "": _("Not known"), ...labels.RESULT_VALUES };
  const updatePage = showPage("record", () => html`
    ${renderBackLink(`patient/${patientId}`, patient.name)}
    <h1>${entry ? _("Correct a result") : _("Add a result")}</h1>
    ${renderForm({ onSubmit: saveResult, isGuarded: true }, [
      renderSelect("kind", _("Test or treatment"), kindChoices, { value: initialValues.kind, onChange: updateSelection }),
      KINDS_WITHOUT_RESULT.includes(selection.kind) ? nothing : renderSelect("result", _("Result"), resultChoices, resultOptions),
      renderDetailFields(selection, initialValues),
      renderField("date", _("Date"), { type: "date", value: hasExactDate ? initialValues.date : "", isRequired: hasExactDate }),
      renderField("remark", FIELD_LABELS.remark, { value: initialValues.remark, isRequired: false, maxLength: 500 }),
      entry && renderCheckbox("withdrawn", _("It was entered by mistake: withdraw it"), initialValues.withdrawn),
      entry && renderField("why", _("Reason for the correction"), { isRequired: false, maxLength: 200 }),
    ])}
    <p class="muted">${_("Symptoms keep her first on the worklist until an examination or a colposcopy is recorded.")}</p>`);
}

export const routes = { record: showResultForm };
