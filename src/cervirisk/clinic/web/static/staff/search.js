// Patient search.

import { api } from "../api.js";
import { createPagedList } from "../components.js";
import { $, html, nothing, showPage } from "../dom.js";
import { renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { _ } from "../messages.js";
import { state } from "../session.js";
import { renderPatientRow } from "./patient-rows.js";
import { renderAssessButton } from "./shared.js";

function showSearch() {
  const previousText = state.healthData.search?.text;
  let matchCount = null;
  let list = null;

  async function searchPatients(query, form) {
    const fetchPage = (cursor) => api.post("patients/search", query, { query: { cursor } });
    const page = await fetchPage();
    if (!form.isConnected) return;
    state.healthData.search = query;
    matchCount = page.total;
    list = createPagedList(page, fetchPage, renderPatientRow);
    updatePage();
  }

  const fieldOptions = { type: "search", value: previousText, hint: _("By name, date of birth, record number or phone."), maxLength: 200 };
  const updatePage = showPage("patients", () => html`
    <h1>${_("Patients")}</h1>
    ${renderForm(
      { onSubmit: searchPatients, submitLabel: _("Search"), buttonClass: "secondary", role: "search" },
      renderField("text", _("Find a patient"), fieldOptions),
    )}
    <div role="status">${matchCount === 0 ? html`<p class="card">${_("No patient matches.")}</p>` : nothing}</div>
    ${list}
    ${renderAssessButton()}`);
  if (previousText) $("form").requestSubmit();
}

export const routes = { patients: showSearch };
export const tabs = [{ path: "patients", icon: "search", label: _("Patients"), order: 20 }];
