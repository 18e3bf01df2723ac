// The editor of how each column of a spreadsheet is read.

import { getKindLabel } from "../../check/answers.js";
import { html, nothing } from "../../dom.js";
import { _, items, labels } from "../../messages.js";

const DATE_ORDERS = { "": _("As the file shows"), dmy: _("Day first"), mdy: _("Month first") };
export const CALENDARS = { "": _("Gregorian"), ethiopian: _("Ethiopian"), nepali: _("Nepali (Bikram Sambat)"), buddhist: _("Buddhist") };
const TESTS = ["hpv", "via", "cytology", "dual_stain", "schiller", "colposcopy", "biopsy"];

function listKindFields(kind) {
  const name = getKindLabel(kind);
  const fields = [[kind, name], [`${kind}_date`, `${name}: ${_("Date")}`], [`${kind}_remark`, `${name}: ${_("Remark")}`]];
  if (!TESTS.includes(kind)) return fields;
  const ticks = ["positive", "negative"].map((value) => [`${kind}:${value}`, _("{test}: a tick for {result}", { test: name, result: labels.RESULT_VALUES[value] })]);
  return [...fields, [`${kind}_done`, _("{test}: done or not", { test: name })], ...ticks];
}

const FIELD_LABELS = {
  "": _("Not used"),
  name: _("Name"),
  given_name: _("First name"),
  family_name: _("Surname"),
  number: _("Record number"),
  birth_date: _("Date of birth"),
  phone: _("Phone"),
  address: _("Address"),
  date: _("Visit date"),
  remark: _("Remark"),
  died: _("Died"),
  closed_reason: _("Off the lists"),
  symptoms: _("Symptoms"),
  pregnant: _("Pregnant"),
  ...Object.fromEntries([...TESTS, "treatment", "examination"].flatMap(listKindFields)),
  hpv_types: _("HPV types"),
  ...Object.fromEntries(["16", "18", "18/45", "other"].map((type) => [`hpv:${type}`, `${labels.RESULT_KINDS.hpv}: ${labels.HPV_TYPES[type]}`])),
  ...Object.fromEntries(Object.entries(items).map(([name, { label }]) => [name, label])),
};

const formatLabels = (pairs = {}) => Object.entries(pairs).map(([cell, meaning]) => `${cell}=${meaning}`).join(" | ");
const splitList = (text) => text.split("|").map((part) => part.trim()).filter(Boolean);
const parseLabels = (text) => Object.fromEntries(splitList(text).filter((part) => part.includes("=")).map((part) => part.split("=", 2).map((side) => side.trim())));

const renderList = (label, choices, value, onChange) =>
  html`<label class="field"><span><bdi>${label}</bdi></span><select @change=${({ target }) => onChange(target.value)}>
    ${Object.entries(choices).map(([key, text]) => html`<option value=${key} .selected=${key === value}>${text}</option>`)}</select></label>`;

const renderText = (label, value, onChange) =>
  html`<label class="field"><span>${label}</span><input type="text" .value=${value} @change=${({ target }) => onChange(target.value)} /></label>`;

function renderColumn(spec, updateSpec) {
  const { column, item = "", type } = spec;
  const update = (fields) => updateSpec(column, fields);
  const selectField = (field) => update({ item: field || null, role: field ? null : "ignored", type: null, labels: null, missing_codes: null });
  const dateOptions = html`${renderList(_("Date order"), DATE_ORDERS, spec.date_order ?? "", (value) => update({ date_order: value || null }))}
    ${renderList(_("Calendar"), CALENDARS, spec.calendar ?? "", (value) => update({ calendar: value || "gregorian" }))}`;
  const codeOptions = html`${renderText(_("What its codes mean, as in 1=yes | 2=no"), formatLabels(spec.labels), (text) => update({ labels: parseLabels(text) }))}
    ${renderText(_("Codes for no answer, as in 98 | 99"), (spec.missing_codes ?? []).join(" | "), (text) => update({ missing_codes: [...new Set(splitList(text))] }))}`;
  return html`<div class="import-column" data-column=${column}>
    ${renderList(column, { ...FIELD_LABELS, [item]: FIELD_LABELS[item] ?? item }, item, selectField)}
    ${item && type !== "text" ? html`<details><summary>${_("More about {column}", { column })}</summary>${type === "date" ? dateOptions : codeOptions}</details>` : nothing}
  </div>`;
}

/** `updateSpec(column, fields)` is called for each edit. A null field is inferred again. */
export const renderMapping = (specs, updateSpec) =>
  html`<details class="card" data-mapping><summary>${_("How each column is read")}</summary>${specs.map((spec) => renderColumn(spec, updateSpec))}</details>`;
