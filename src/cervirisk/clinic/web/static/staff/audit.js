// The audit log, for everyone or for one patient, filtered by person and date.

import { api } from "../api.js";
import { getKindLabel } from "../check/answers.js";
import { createPagedList, renderBackLink, renderIcon, ROLE_LABELS } from "../components.js";
import { html, nothing, showPage } from "../dom.js";
import { renderField, renderSelect } from "../fields.js";
import { renderForm } from "../forms.js";
import { _, formatNumber, formatShortDate, formatTime } from "../messages.js";
import { ACTION_LABELS } from "./audit-actions.js";
import { describePatient } from "./identity.js";
import { FIELD_LABELS, joinDetails } from "./shared.js";

const ACTOR_LABELS = { ...ROLE_LABELS, operator: _("Command line"), anonymous: _("Not signed in") };
const CHANGE_LABELS = {
  ...FIELD_LABELS,
  "restored": _("Restored"),
  "role.staff": `${_("Role")}: ${ROLE_LABELS.staff}`,
  "role.admin": `${_("Role")}: ${ROLE_LABELS.admin}`,
  "role.woman": ROLE_LABELS.woman,
  "disabled": _("Disabled"),
  "enabled": _("Enabled"),
  "password": _("Temporary password"),
  "second_factor": _("Reset two-step sign-in"),
};

function renderSubject({ id, type, name, number }) {
  if (type === "patient") return html`<a class="link" href="#/patient/${id}"><bdi>${joinDetails(name, number)}</bdi></a>`;
  return html`<bdi class=${name ? "" : "muted"}>${name ?? _("A record that is private, or no longer exists")}</bdi>`;
}

function renderAuditRow({ action, subjects, record_count, changes, entry_kind, entry_date, name, user, role, at }) {
  const otherCount = record_count - subjects.length;
  const change = joinDetails(
    entry_kind && getKindLabel(entry_kind),
    entry_date && formatShortDate(entry_date),
    ...changes.map((code) => CHANGE_LABELS[code] ?? code),
  );
  return html`<li class="audit-row">
    <span><strong>${ACTION_LABELS[action] ?? action}</strong>${change && html`<span class="line">${change}</span>`}</span>
    <span class="subjects">${subjects.filter(({ id }) => id !== user).map(renderSubject)}
      ${otherCount ? html`<span class="muted">${_("Others: {count}", { count: formatNumber(otherCount) })}</span>` : nothing}</span>
    <span>${name && html`<bdi>${name}</bdi> · `}${ACTOR_LABELS[role]}</span>
    <span class="muted">${formatTime(at)}</span></li>`;
}

/** The server reads a bounded part of the log for each request, so a page may be empty and still have a next. */
async function fetchEntries(query, cursor) {
  const page = await api.get("audit", { ...query, cursor });
  return page.items.length || !page.next ? page : fetchEntries(query, page.next);
}

async function loadEntryList(query) {
  const page = await fetchEntries(query);
  if (!page.items.length) return html`<p class="card" role="status">${_("No entry matches.")}</p>`;
  return createPagedList(page, (cursor) => fetchEntries(query, cursor), renderAuditRow);
}

async function showAuditLog(patientId) {
  const [{ items: users }, firstList, patient] = await Promise.all([
    api.get("users", { limit: 500 }),
    loadEntryList({ record: patientId }),
    patientId && api.get(`patients/${patientId}`),
  ]);
  let list = firstList;
  let matches = nothing;
  users.sort((a, b) => a.name.localeCompare(b.name));
  const userChoices = { "": _("All"), ...Object.fromEntries(users.map(({ id, name }) => [id, name])), "command-line": ACTOR_LABELS.operator };

  async function applyFilter(values) {
    list = await loadEntryList({ ...values, record: patientId });
    updatePage();
  }

  async function searchPatients(query) {
    const fetchPage = (cursor) => api.post("patients/search", query, { query: { cursor } });
    const renderMatch = (row) => html`<li><a class="row" href="#/audit/${row.id}"><span class="grow"><strong><bdi>${row.name}</bdi></strong>
      <span class="muted">${describePatient(row)}</span></span>${renderIcon("next")}</a></li>`;
    const page = await fetchPage();
    matches = page.total ? createPagedList(page, fetchPage, renderMatch) : html`<p class="card" role="status">${_("No patient matches.")}</p>`;
    updatePage();
  }

  const formOptions = { buttonClass: "secondary", className: "card audit-filter no-print" };
  const updatePage = showPage("audit", () => html`
    ${patient ? renderBackLink(`patient/${patient.id}`, patient.name) : renderBackLink("account", _("Account"))}
    <h1>${_("Audit log")}</h1>
    ${patient
      ? html`<p class="subtitle"><strong><bdi>${patient.name}</bdi></strong> · ${describePatient(patient)}</p>`
      : [renderForm({ ...formOptions, onSubmit: searchPatients, submitLabel: _("Search"), role: "search" },
          renderField("text", _("Find a patient"), { type: "search", maxLength: 200 })), matches]}
    ${renderForm({ ...formOptions, onSubmit: applyFilter, submitLabel: _("Filter") }, [
      renderSelect("user", _("Person"), userChoices, { isRequired: false }),
      renderField("from", _("First day"), { type: "date", isRequired: false }),
      renderField("to", _("Last day"), { type: "date", isRequired: false }),
    ])}
    ${list}`);
}

export const routes = { audit: showAuditLog };
export const adminLinks = [{ path: "audit", icon: "list", label: _("Audit log"), order: 90 }];
