// Data loading and templates that several staff pages share.

import { api } from "../api.js";
import { renderIcon } from "../components.js";
import { html } from "../dom.js";
import { _, formatNumber } from "../messages.js";
import { state } from "../session.js";

export const FIELD_LABELS = {
  name: _("Full name"),
  birth_date: _("Date of birth"),
  number: _("Record number"),
  phone: _("Phone"),
  birth_date_estimated: _("This is an estimate"),
  phone_note: _("Whose phone is it?"),
  other_phones: _("Other phones"),
  address: _("Address or village"),
  closed_reason: _("Reason"),
  closed: _("Off the lists"),
  withdrawn: _("Withdrawn"),
  kind: _("Test or treatment"),
  date: _("Date"),
  result: _("Result"),
  grade: _("Grade"),
  types: _("HPV types"),
  method: _("Method"),
  finding: _("Finding"),
  remark: _("Remark"),
};

/** The last chart is cached in memory, so that a result can be added to it offline. */
export async function loadPatient(patientId) {
  try {
    state.healthData.patient = await api.get(`patients/${patientId}`);
  } catch (error) {
    if (error.status !== 0 || state.healthData.patient?.id !== patientId) throw error;
  }
  return state.healthData.patient;
}

export const joinDetails = (...texts) => texts.filter(Boolean).join(" · ");

const MIN_DISPLAYED_RISK = 0.001;

/** Return the sentence for the `precancer_risk` of a list row or a chart. */
export function formatPrecancerRisk({ precancer_risk, precancer_approximate, precancer_outcome }) {
  const precision = precancer_approximate ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 };
  const risk = formatNumber(Math.max(precancer_risk, MIN_DISPLAYED_RISK), { style: "percent", ...precision });
  const values = { risk, outcome: precancer_outcome === "cin2_plus" ? _("CIN2+") : _("CIN3+") };
  if (precancer_risk < MIN_DISPLAYED_RISK) return _("Risk of {outcome}: under {risk}", values);
  return precancer_approximate ? _("Risk of {outcome}: about {risk}", values) : _("Risk of {outcome}: {risk}", values);
}

export const renderAssessButton = () => html`<a class="button no-print" href="#/visit">${renderIcon("plus")}${_("New visit")}</a>`;
