// The pending samples, and a batch of their results.

import { api } from "../api.js";
import { getKindLabel } from "../check/answers.js";
import { renderBackLink } from "../components.js";
import { html, navigateTo, nothing, showPage } from "../dom.js";
import { renderChoices, renderSelect } from "../fields.js";
import { renderForm } from "../forms.js";
import { markUnsaved } from "../guards.js";
import { _, formatShortDate, labels } from "../messages.js";
import { describePatient, renderClosedTag } from "./identity.js";
import { loadPatientList } from "./patient-list.js";
import { askAboutConflict } from "./result-conflict.js";
import { FIELD_LABELS, joinDetails } from "./shared.js";

const MAX_BATCH_SIZE = 200;
const { negative, positive, inadequate, unknown, pending } = labels.RESULT_VALUES;
const RESULT_CHOICES = { negative, positive, inadequate, unknown, pending };

async function showSamples() {
  /** The chosen results by sample. They are kept here, so that a filter does not discard them. */
  const drafts = new Map();

  function renderSample(row, sample) {
    const key = `${row.id}-${sample.id}`;
    const item = drafts.get(key)?.item;
    function updateDraft(values) {
      if (values.result === "pending") drafts.delete(key);
      else drafts.set(key, { name: row.name, item: { ...(values.result ? {} : item), patient_id: row.id, sample_id: sample.id, ...values } });
      markUnsaved();
      list.updateList();
      updatePage();
    }
    const grades = labels.GRADES[sample.kind];
    const isPositive = item?.result === "positive";
    const legend = joinDetails(getKindLabel(sample.kind), formatShortDate(sample.date), sample.remark);
    return html`<div class="sample" role="group" aria-label=${row.name}>
      ${renderChoices(`result-${key}`, legend, RESULT_CHOICES, { value: "pending", className: "sample-results", onChange: (result) => updateDraft({ result }) })}
      ${isPositive && sample.kind === "hpv"
        ? renderChoices(`types-${key}`, FIELD_LABELS.types, labels.HPV_TYPES, { value: [], className: "hpv-types", onChange: (types) => updateDraft({ types }) })
        : nothing}
      ${isPositive && grades
        ? renderSelect(`grade-${key}`, FIELD_LABELS.grade, { "": _("Not recorded"), ...grades }, { isRequired: false, onChange: ({ target }) => updateDraft({ grade: target.value || null }) })
        : nothing}
    </div>`;
  }

  const renderRow = (row) => html`
    <a class="row" href="#/patient/${row.id}"><span class="grow"><strong><bdi>${row.name}</bdi></strong>
      <span class="muted">${describePatient(row)} ${renderClosedTag(row)}</span></span></a>
    <div class="samples">${row.samples.map((sample) => renderSample(row, sample))}</div>`;

  async function saveResults() {
    if (!drafts.size) throw new Error(_("Choose a result for at least one sample."));
    while (drafts.size) {
      const batch = [...drafts].slice(0, MAX_BATCH_SIZE);
      try {
        await api.post("samples/results", { items: batch.map(([, { item }]) => item) });
        for (const [key] of batch) drafts.delete(key);
      } catch (error) {
        const draft = batch[error.details?.[0]?.index]?.[1];
        if (!draft) throw error;
        const choice = error.code === "conflicting_result" && (await askAboutConflict(error, draft.name));
        if (!choice) throw new Error(`${draft.name}: ${error.message}`);
        draft.item.on_conflict = choice;
      }
    }
    navigateTo("samples", _("Saved."));
  }

  const list = await loadPatientList("samples", { renderRow, emptyText: _("No sample is waiting for a result.") });
  const renderSaveForm = () =>
    renderForm({ onSubmit: saveResults, className: "batch-bar no-print", submitLabel: _("Save results: {count}", { count: drafts.size }) }, nothing);
  const updatePage = showPage("samples", () => html`
    ${renderBackLink("worklist", _("Worklist"))}
    <h1>${_("Laboratory results")}</h1>
    ${list.element}
    ${list.firstPage.total ? renderSaveForm() : nothing}`);
}

export const routes = { samples: showSamples };
