// Sending and displaying corrections.

import { api } from "../api.js";
import { getKindLabel } from "../check/answers.js";
import { html } from "../dom.js";
import { _, formatShortDate, formatTime, formatYesNo } from "../messages.js";
import { CLOSED_REASONS, formatPhone } from "./identity.js";
import { RESULT_FORMATTERS } from "./result-labels.js";
import { FIELD_LABELS, joinDetails } from "./shared.js";

const getFieldLabel = (field) => FIELD_LABELS[field] ?? field;

function formatFieldValue(field, value) {
  if (typeof value === "boolean") return formatYesNo(value);
  if (!value) return "–";
  if (field === "other_phones") return value.map(formatPhone).join(", ") || "–";
  if (field === "closed_reason") return CLOSED_REASONS[value];
  if (field === "date") return formatShortDate(value);
  if (field === "kind") return getKindLabel(value);
  return (RESULT_FORMATTERS[field] ?? String)(value) || "–";
}

const getComparisonKey = (value) => (Array.isArray(value) ? value.map((item) => JSON.stringify(item)).sort().join() : value);

export const selectChanges = (values, original) =>
  Object.fromEntries(Object.entries(values).filter(([field, value]) => getComparisonKey(value) !== getComparisonKey(original[field])));

/** After a conflict, report the stored values and copy them into `baseline`. The form keeps the user's. */
export async function sendCorrection(path, baseline, changes, reason = "") {
  const was = Object.fromEntries(Object.keys(changes).map((field) => [field, baseline[field]]));
  try {
    await api.patch(path, { was, now: changes, why: reason });
  } catch (error) {
    for (const conflict of error.code === "edit_conflict" ? error.details : []) {
      const { field, current } = conflict;
      baseline[field] = current;
      Object.assign(conflict, { field: getFieldLabel(field), problem: formatFieldValue(field, current) });
    }
    throw error;
  }
}

export function renderCorrection({ at, by, entry, entry_kind, entry_date, was, now, why }) {
  function renderChange(field) {
    if (field === "patient_id") {
      return html`<p>${_("An entry was moved.")} <a href="#/patient/${was[field]}">${_("Where it was")}</a> → <a href="#/patient/${now[field]}">${_("Where it went")}</a></p>`;
    }
    const newValue = formatFieldValue(field, now[field]);
    if (entry === "typed") return html`<p>${getFieldLabel(field)}: ${_("{value} was typed at this visit.", { value: newValue })}</p>`;
    return html`<p>${getFieldLabel(field)}: ${formatFieldValue(field, was[field])} → ${newValue}</p>`;
  }
  const subject = entry_kind === "assessment" ? _("Assessment") : entry_kind && getKindLabel(entry_kind);
  const heading = subject ? _("Correction: {test}, {date}", { test: subject, date: formatShortDate(entry_date) }) : _("Correction");
  return html`<strong>${heading}</strong>${Object.keys(now).map(renderChange)}${why && html`<p class="muted"><bdi>${why}</bdi></p>`}
    <span class="muted small line">${joinDetails(formatTime(at), by)}</span>`;
}
