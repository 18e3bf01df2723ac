// Editing a patient's details, and erasing her record.

import { api } from "../api.js";
import { renderBackLink, renderButton } from "../components.js";
import { html, navigateTo, nothing, requestConfirmation, showPage } from "../dom.js";
import { renderChoices } from "../fields.js";
import { renderForm } from "../forms.js";
import { _, formatShortDate } from "../messages.js";
import { state } from "../session.js";
import { selectChanges, sendCorrection } from "./corrections.js";
import { CLOSED_REASONS, readDetails, renderComparison, renderDetailFields } from "./identity.js";
import { joinDetails, loadPatient } from "./shared.js";

async function showDetails(patientId) {
  const patient = await loadPatient(patientId);
  const baseline = { ...patient };

  let numberHolder = null;
  // Version 0.1.0 stored no reason, so that state is offered only to a record that is in it.
  const statuses = { open: _("On the lists"), ...CLOSED_REASONS, ...(patient.closed && !patient.closed_reason && { closed: _("Off the lists") }) };

  async function saveDetails(values) {
    const closure = { closed: values.status !== "open", closed_reason: values.status in CLOSED_REASONS ? values.status : null };
    try {
      await sendCorrection(`patients/${patientId}`, baseline, selectChanges({ ...readDetails(values), ...closure }, patient));
    } catch (error) {
      numberHolder = error.code === "number_in_use" ? error.details[0] : null;
      updatePage();
      throw error;
    }
    navigateTo(`patient/${patientId}`, _("Saved."));
  }

  async function erasePatient() {
    const description = joinDetails(patient.name, patient.birth_date ? formatShortDate(patient.birth_date) : _("Age {age}", { age: patient.age }), patient.number);
    const question = _("Erase {patient}, with all her visits and results? This cannot be undone, and an import will not bring her back.", { patient: description });
    if (!(await requestConfirmation(question, { confirmLabel: _("Erase her record") }))) return;
    await api.delete(`patients/${patientId}`);
    state.healthData = {};
    navigateTo("patients", _("It has been erased."));
  }

  const updatePage = showPage("details", () => html`
    ${renderBackLink(`patient/${patientId}`, patient.name)}
    <h1>${_("Edit her details")}</h1>
    ${renderForm({ onSubmit: saveDetails, isGuarded: true }, [
      renderDetailFields(patient),
      renderChoices("status", _("Should she be on the lists?"), statuses, {
        value: patient.closed_reason ?? (patient.closed ? "closed" : "open"),
        help: html`<p class="hint">${_("A new visit or a positive result puts her back on them, unless she has died.")}</p>`,
        className: "single-column",
      }),
    ])}
    ${numberHolder && html`<section class="card warning">
      ${renderComparison(patient, numberHolder, { leftHeading: _("This record"), rightHeading: _("The other record") })}
      <a class="button secondary" href="#/patient/${numberHolder.id}">${_("Open the other record")}</a></section>`}
    ${state.user.role === "admin" ? renderButton(_("Erase her record"), erasePatient, { className: "button danger" }) : nothing}`);
}

export const routes = { details: showDetails };
