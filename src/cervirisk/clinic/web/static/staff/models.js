// The clinic's models.

import { api } from "../api.js";
import { renderBackLink, renderDefinitions, renderTag } from "../components.js";
import { createClickListener, html, navigateTo, nothing, requestConfirmation, showPage } from "../dom.js";
import { renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { _, formatDate, formatDecimal, formatNumber } from "../messages.js";

const STAGE_LABELS = {
  questionnaire: _("Questionnaire model"),
  examined: _("Model after examination"),
  screened: _("Model of precancer"),
};
const SOURCE_LABELS = {
  simulated: _("Simulated data"),
  hospital: _("One hospital's public data"),
  survey: _("A United States survey (NHANES)"),
  local: _("Local data"),
};
const VERIFICATION_TEXTS = {
  everyone: _("All patients had an outcome."),
  some: _("Only some patients had an outcome."),
  referred: _("Only referred women had an outcome."),
};

async function activateModel(modelId) {
  if (!(await requestConfirmation(_("Use this model for every new estimate? You can switch back.")))) return;
  await api.post(`models/${modelId}/activate`);
  navigateTo("models", _("Saved."));
}

async function deactivateModel(modelId) {
  if (!(await requestConfirmation(_("Use NCI's tables for every risk of precancer again?")))) return;
  await api.post(`models/${modelId}/deactivate`);
  navigateTo("models", _("Saved."));
}

async function uploadModel({ name }, form) {
  await api.post("models", form.elements.file.files[0], { query: { name } });
  navigateTo("models", _("Saved."));
}

function renderModel({ id, name, added, stage, in_service, predicts, outcome_of, source, rows, validation, parent }, models) {
  const auroc = validation?.auroc;
  const facts = [
    added && { label: _("Uploaded"), value: formatDate(added) },
    { label: SOURCE_LABELS[source], value: _("{rows} patients", { rows: formatNumber(rows) }) },
    auroc && { label: "AUROC", value: `${formatDecimal(auroc.value)} (${formatDecimal(auroc.low)}–${formatDecimal(auroc.high)})` },
    parent && { label: _("Recalibrated from"), value: models.find((model) => model.id === parent)?.name ?? parent },
  ];
  return html`<section class="card" data-model=${id}>
    <p class="eyebrow">${STAGE_LABELS[stage]}</p>
    <h2><bdi>${name}</bdi> ${in_service ? renderTag(_("In service"), "negative") : nothing}</h2>
    <p>${_("Model {model} predicts {predicts}", { model: id, predicts })}. ${VERIFICATION_TEXTS[outcome_of]}</p>
    ${stage === "screened" ? html`<p>${_("It replaces NCI's table after a positive screening test. NCI's tables still cover follow-up, and results that it never saw.")}</p>` : nothing}
    ${renderDefinitions(facts.filter(Boolean))}
    ${in_service ? nothing : html`<button type="button" class="button secondary" data-activate=${id}
      @click=${createClickListener(() => activateModel(id))}>${_("Put in service")}</button>`}
    ${in_service && stage === "screened" ? html`<button type="button" class="button secondary" data-deactivate=${id}
      @click=${createClickListener(() => deactivateModel(id))}>${_("Switch back to NCI's tables")}</button>` : nothing}
  </section>`;
}

async function showModels() {
  const { items: models } = await api.get("models");
  const fileOptions = { type: "file", hint: _("A model.onnx written by study or validate."), accept: ".onnx" };
  showPage("models", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Models")}</h1>
    ${models.map((model) => renderModel(model, models))}
    ${renderForm({ onSubmit: uploadModel, submitLabel: _("Upload") }, [
      renderField("file", _("Add a model"), fileOptions),
      renderField("name", _("Name of the model"), { isRequired: false, maxLength: 200 }),
    ])}`);
}

export const routes = { models: showModels };
export const adminLinks = [{ path: "models", icon: "chart", label: _("Models"), order: 20 }];
