// The step that lists her earlier tests and treatments.

import { renderButton } from "../components.js";
import { $, html, nothing } from "../dom.js";
import { renderChoices } from "../fields.js";
import { blockDoubleTap } from "../guards.js";
import { _, formatDate, getToday, glossary, labels } from "../messages.js";
import { buildHistoryEntry, describeEntry, UNKNOWN_POSITIVE } from "./answers.js";
import { parsePartialDate } from "./partial-date.js";
import { renderYesNo, UNKNOWN_LABEL } from "./questions.js";

const EARLIEST_YEAR = 1930;
const RESULT_CHOICES = {
  negative: _("Normal (negative)"),
  positive: _("Not normal (positive)"),
  inadequate: _("Not clear: it must be done again"),
  pending: _("I am waiting for the result"),
  unknown: UNKNOWN_LABEL,
};

const renderDescribedLabel = (label, term) => html`<span>${label}${term && html`<span class="hint line">${term.definition}</span>`}</span>`;

/** Each label is followed by the definition of its term, if the glossary has one. */
function describeChoices(choices) {
  const getTerm = (key) => glossary[key === "hpv" ? "hpv_test" : key];
  const entries = Object.entries(choices).filter(([key]) => key !== "unknown");
  return { ...Object.fromEntries(entries.map(([key, label]) => [key, renderDescribedLabel(label, getTerm(key))])), unknown: UNKNOWN_LABEL };
}

function getDateError({ dateText, isDateUnknown }, age) {
  if (isDateUnknown || !dateText?.trim()) return null;
  const date = parsePartialDate(dateText);
  if (!date) return _("Write a year, such as 2021, or the day, month and year, such as 14/3/2021.");
  if (date > getToday()) return _("This date has not come yet.");
  const birthYear = Number(getToday().slice(0, 4)) - Math.ceil(age) - 1;
  return Number(date.slice(0, 4)) < Math.max(EARLIEST_YEAR, birthYear || 0) ? _("This date is before you were born.") : null;
}

function renderDate(entry, index, age, setField) {
  const { date } = buildHistoryEntry(entry);
  return html`<div class="field">
    <label for="date-${index}" id="date-${index}-label">${_("When was it?")}</label>
    <p class="hint" id="date-${index}-hint">${_("The year is enough, such as 2021. If you know the day, write it as 14/3/2021.")}</p>
    <input id="date-${index}" name="date-${index}" autocomplete="off" maxlength="12" aria-describedby="date-${index}-hint"
      .value=${entry.isDateUnknown ? "" : (entry.dateText ?? "")} ?disabled=${entry.isDateUnknown}
      data-invalid=${getDateError(entry, age) ?? nothing} @input=${({ target }) => setField("dateText", target.value)} />
    <p class="hint" role="status">${date?.includes("-") ? formatDate(date) : nothing}</p>
    <label class="checkbox"><input type="checkbox" ?checked=${entry.isDateUnknown} aria-describedby="date-${index}-label"
      @change=${({ target }) => setField("isDateUnknown", target.checked)} />${UNKNOWN_LABEL}</label>
  </div>`;
}

function renderEntry({ values, updatePage, resetPage }, entry, index) {
  function setField(name, value) {
    entry[name] = value;
    updatePage();
  }
  function removeEntry() {
    values.history.splice(index, 1);
    if (entry.result === "positive" && !values.history.some(({ result }) => result === "positive")) delete values.ever_abnormal;
    resetPage();
  }
  const renderField = (name, legend, choices, options) =>
    renderChoices(`${name}-${index}`, legend, choices, {
      value: entry[name],
      onChange: (value) => setField(name, value),
      className: "single-column",
      ...options,
    });
  const { kind } = entry;
  const isPositive = kind !== "treatment" && entry.result === "positive";
  const help = html`<p class="hint">${_("Choose the words that are on your result paper. You do not need to know what they mean.")}</p>`;
  // One slot for each kind, so that a change of kind creates new radio buttons instead of relabelling checked ones.
  const gradeFields = Object.entries(labels.GRADES).map(([gradedKind, grades]) =>
    isPositive && gradedKind === kind ? renderField("grade", _("What did the result say?"), { ...grades, unknown: UNKNOWN_LABEL }, { help }) : nothing);
  return html`<details class="card earlier-test" ?open=${entry.isNew}>
    <summary>${kind ? describeEntry(buildHistoryEntry(entry)) : _("Test or treatment")}</summary>
    ${renderField("kind", _("What was it?"), describeChoices(labels.RESULT_KINDS), { isRequired: true })}
    ${kind === "treatment" ? renderField("method", _("How was it treated?"), describeChoices(labels.TREATMENT_METHODS)) : nothing}
    ${kind === "treatment" ? nothing : renderField("result", _("What was the result?"), RESULT_CHOICES, { isRequired: true })}
    ${gradeFields}
    ${isPositive && kind === "hpv"
      ? renderField("types", _("Which types of HPV were found?"), { ...labels.HPV_TYPES, unknown: UNKNOWN_LABEL }, { help, value: entry.types ?? [], className: "" })
      : nothing}
    ${renderDate(entry, index, Number(values.age), setField)}
    ${renderButton(_("Remove"), removeEntry, { className: "link" })}
  </details>`;
}

export function renderEarlierTests(form) {
  const { values, updatePage } = form;

  /** "Yes" lists an abnormal test that she can then describe. Another answer removes it if it is unchanged. */
  function syncUnknownPositive(answer) {
    const lastEntry = values.history.at(-1);
    if (answer === "yes" && !values.history.some(({ result }) => result === "positive")) {
      values.history.push({ ...UNKNOWN_POSITIVE, isNew: true });
    } else if (answer !== "yes" && lastEntry?.isNew && lastEntry.kind === "unknown" && lastEntry.result === "positive" && !lastEntry.dateText) {
      values.history.pop();
    }
  }

  function addEntry() {
    values.history.push({ isNew: true });
    updatePage();
    $(`[name=kind-${values.history.length - 1}]`).focus();
    blockDoubleTap();
  }

  const abnormalOptions = { terms: ["cervix"], onChange: syncUnknownPositive };
  return html`
    ${values.hasRecordedPositive ? nothing : renderYesNo(form, "ever_abnormal", _("Was any test of your cervix ever not normal?"), abnormalOptions)}
    <p>${_("Add each test or treatment of the cervix that you remember. If you have had none, go straight on.")}</p>
    ${values.history.map((entry, index) => renderEntry(form, entry, index))}
    ${renderButton(_("Add a test or treatment"), addEntry, { icon: "plus" })}`;
}
