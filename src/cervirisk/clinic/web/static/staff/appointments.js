// The recall card of a chart, and the form for an appointment.

import { api } from "../api.js";
import { renderBackLink, renderButton } from "../components.js";
import { html, navigateTo, nothing, showPage } from "../dom.js";
import { renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { _ } from "../messages.js";
import { buildRecallControls, renderFutureDateField } from "./calls.js";
import { loadPatient } from "./shared.js";

export function renderRecallCard(patient, updatePage) {
  const { id, recall: { call_phone, text_phone } } = patient;
  const { tags, lastCall, links, panel } = buildRecallControls(patient, updatePage);
  async function saveConsent() {
    Object.assign(patient, await api.post(`patients/${id}/text-consents`, { is_given: !text_phone, phone: text_phone ?? call_phone }));
    updatePage();
  }
  const consentLabel = text_phone ? _("She wants no more text messages") : _("She agrees to text messages on {phone}", { phone: call_phone });
  return html`<section class="card no-print" data-recall>
    <h2>${_("Calls and appointments")}</h2>
    <div class="tags">${tags}</div>
    ${lastCall}
    <div class="row-links">${links}<a class="link" href="#/appointment/${id}">${_("Book an appointment")}</a></div>
    ${panel}
    ${call_phone ? renderButton(consentLabel, saveConsent) : nothing}
  </section>`;
}

async function showAppointmentForm(patientId) {
  const patient = await loadPatient(patientId);
  async function saveAppointment(values) {
    await api.post(`patients/${patientId}/appointments`, values);
    navigateTo(`patient/${patientId}`, _("Saved."));
  }
  showPage("appointment", () => html`
    ${renderBackLink(`patient/${patientId}`, patient.name)}
    <h1>${_("Book an appointment")}</h1>
    ${renderForm({ onSubmit: saveAppointment, isGuarded: true }, [
      renderFutureDateField(_("She will come on")),
      renderField("note", _("Remark"), { isRequired: false, maxLength: 200 }),
    ])}`);
}

export const routes = { appointment: showAppointmentForm };
