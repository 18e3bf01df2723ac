// The parts of an import's preview: its counts, rows, issues and first rows.

import { getKindLabel } from "../../check/answers.js";
import { renderButton, renderDefinitions } from "../../components.js";
import { html, nothing } from "../../dom.js";
import { renderChoices } from "../../fields.js";
import { _, formatNumber, formatShortDate, labels } from "../../messages.js";
import { renderComparison } from "../identity.js";

const MAX_LISTED_RANGES = 12;
const COUNT_LABELS = {
  new_patients: _("New patients"),
  assessments: _("Assessments"),
  results: _("Results"),
  known_patients: _("Already registered"),
};
const STATUS_LABELS = {
  new: _("Rows of new patients"),
  added: _("Rows that add to a registered patient"),
  known: _("Rows that add nothing"),
  changed: _("Rows that correct a record"),
  duplicate: _("Rows that may be duplicates"),
  rejected: _("Rows with a problem or a question"),
  skipped: _("Rows left out"),
};

function formatRanges(numbers) {
  const ranges = [];
  for (const number of numbers) {
    if (ranges.at(-1)?.at(-1) === number - 1) ranges.at(-1)[1] = number;
    else ranges.push([number]);
  }
  const texts = ranges.slice(0, MAX_LISTED_RANGES).map((bounds) => bounds.join("–"));
  return [...texts, ...(ranges.length > MAX_LISTED_RANGES ? ["…"] : [])].join(", ");
}

export function renderCounts(report) {
  const { first_date, last_date, rows_by_status } = report;
  const counts = Object.entries(COUNT_LABELS).map(([name, label]) => ({ label, value: formatNumber(report[name]) }));
  const dates = first_date ? [{ label: _("Dates"), value: `${formatShortDate(first_date)} – ${formatShortDate(last_date)}` }] : [];
  const statuses = Object.entries(STATUS_LABELS).filter(([status]) => rows_by_status[status].length);
  return html`${renderDefinitions([...counts, ...dates])}
    ${statuses.map(([status, label]) => html`<p><strong>${label}: ${formatNumber(rows_by_status[status].length)}</strong><br />
      <span class="muted small">${_("Row numbers: {rows}", { rows: formatRanges(rows_by_status[status]) })}</span></p>`)}`;
}

export const renderNotes = (notes) =>
  notes.length ? html`<div class="note"><h3>${_("Check these")}</h3>${notes.map((note) => html`<p>${note}</p>`)}</div>` : nothing;

function renderIssue({ id, field, problem, choices, person, candidates }, decisions, onDecide) {
  const renderCandidate = (candidate) =>
    renderComparison(person, candidate, { leftHeading: _("In this row"), rightHeading: candidate.row ? _("Row {row}", { row: candidate.row }) : undefined });
  const help = html`<p>${problem}</p>${candidates.map(renderCandidate)}`;
  if (!id) return html`<li><strong><bdi>${field}</bdi></strong>${help}</li>`;
  return html`<li>${renderChoices(id, field, choices, { value: decisions[id], help, onChange: (choice) => onDecide(id, choice) })}</li>`;
}

/** Render the first `limit` of `issues`. */
export const renderIssues = (issues, { decisions, limit, onDecide, onShowMore }) =>
  html`<h2>${_("Problems and questions: {count}", { count: formatNumber(issues.length) })}</h2>
    <ul class="import-issues">${issues.slice(0, limit).map((issue) => renderIssue(issue, decisions, onDecide))}</ul>
    ${issues.length > limit ? renderButton(_("Show more"), onShowMore) : nothing}`;

function renderSampleResult({ kind, date, result, grade, types }) {
  const details = [result && labels.RESULT_VALUES[result], grade && labels.GRADE_LABELS[grade], ...types].filter(Boolean);
  return html`<span>${[getKindLabel(kind), formatShortDate(date), ...details].join(", ")}</span>`;
}

export const renderSampleRow = ({ name, birth_date, date, results }) =>
  html`<p class="grow"><strong><bdi>${name}</bdi></strong>
    ${birth_date && html`<span class="muted">${_("Date of birth")}: ${formatShortDate(birth_date)}</span>`}
    ${date && html`<span class="muted">${_("Visit")}: ${formatShortDate(date)}</span>`}
    ${results.map(renderSampleResult)}</p>`;
