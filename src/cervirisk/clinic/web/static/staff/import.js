// Importing a spreadsheet, and undoing an import.

import { api } from "../api.js";
import { renderBackLink, renderButton, renderChips, renderTag } from "../components.js";
import { $, downloadBlob, html, nothing, requestConfirmation, showError, showPage } from "../dom.js";
import { renderField, renderSelect } from "../fields.js";
import { renderForm } from "../forms.js";
import { _, formatNumber, formatTime } from "../messages.js";
import { CALENDARS, renderMapping } from "./importing/mapping.js";
import { renderCounts, renderIssues, renderNotes, renderSampleRow } from "./importing/report.js";
import { reviewImport } from "./importing/request.js";

const ISSUES_PER_PAGE = 50;
const DATE_ORDERS = { "": _("As the file shows"), "day-first": _("Day first"), "month-first": _("Month first") };
const PHASE_LABELS = { Reading: _("Reading the rows"), Matching: _("Looking for each patient"), Adding: _("Adding the entries") };
const FILE_OPTIONS = {
  type: "file",
  hint: _("One row for each visit, with her name and her date of birth or age."),
  accept: ".csv,.tsv,.txt,.xlsx,.xls,.ods,.sav,.dta",
};

function renderDownloadButton({ file, rejected_csv }) {
  const filename = `${file.replace(/\.[^.]*$/, "")}-left-out.csv`;
  const download = () => downloadBlob(new Blob(["\ufeff", rejected_csv], { type: "text/csv" }), filename);
  return rejected_csv ? renderButton(_("Download the rows left out"), download) : nothing;
}

async function showImport() {
  let history = (await api.get("imports")).items;
  let file, options, report, progress, undoMessage;
  let issueLimit = ISSUES_PER_PAGE;
  let hasNewDecisions = false;
  let requestCount = 0;

  async function sendFile(overrides = {}) {
    const requestNumber = ++requestCount;
    const setProgress = (value) => {
      if (requestNumber === requestCount) progress = value;
      updatePage();
    };
    setProgress({ phase: "Reading" });
    try {
      const response = await reviewImport(file, { ...options, ...overrides }, setProgress);
      if (response.saved) history = (await api.get("imports")).items;
      if (requestNumber !== requestCount) return; // a later edit has replaced this preview
      report = null;
      updatePage(); // discards the previous questions' radio buttons
      [report, hasNewDecisions] = [response, false];
    } finally {
      setProgress(null);
    }
  }

  async function showReport(overrides) {
    await sendFile(overrides);
    $("[data-preview]")?.focus();
  }

  function previewFile({ date_order, calendar, sheet }, form) {
    [file] = form.elements.file.files;
    options = { date_order: date_order || null, calendar: calendar || null, sheet: sheet || null, decisions: {} };
    return showReport();
  }

  async function updateSpec(column, fields) {
    const stated = options.mapping ?? report.stated_mapping;
    const spec = { column, ...stated.find((other) => other.column === column), ...fields };
    options = { ...options, date_order: null, calendar: null, mapping: [...stated.filter((other) => other.column !== column), spec] };
    try {
      await sendFile();
      $("[data-mapping]").open = true;
      $(`[data-column="${CSS.escape(column)}"] select`).focus();
    } catch (error) {
      showError(error);
    }
  }

  function recordDecision(id, choice) {
    options.decisions[id] = choice;
    hasNewDecisions = true;
    updatePage();
  }

  function discardReport() {
    requestCount++;
    report = progress = null;
    updatePage();
  }

  async function undoImport({ id, file: name }) {
    if (!(await requestConfirmation(_("Undo the import of {file}? What staff have entered since is kept.", { file: name })))) return;
    // A long import takes longer to undo than the usual timeout.
    const { removed_patients, kept_entries } = await api.post(`imports/${id}/undo`, undefined, { hasTimeout: false });
    const counts = { removed: formatNumber(removed_patients), kept: formatNumber(kept_entries) };
    undoMessage = _("Undone. Patients removed: {removed}. Entries kept because staff corrected them: {kept}.", counts);
    history = (await api.get("imports")).items;
    discardReport();
  }

  function renderIssuesCard() {
    const onShowMore = () => { issueLimit += ISSUES_PER_PAGE; updatePage(); };
    const { issues, rows_by_status: { new: newRows, added, changed } } = report;
    const hasSoundRows = issues.every(({ row }) => row) && [newRows, added, changed].some((rows) => rows.length);
    return html`<section class="card">
      ${renderIssues(issues, { decisions: options.decisions, limit: issueLimit, onDecide: recordDecision, onShowMore })}
      ${hasNewDecisions ? renderButton(_("Apply my answers"), () => showReport(), { className: "button" }) : nothing}
      ${hasSoundRows && !hasNewDecisions ? renderButton(_("Import only the sound rows"), () => showReport({ save: true, sound_rows: true })) : nothing}
      ${renderDownloadButton(report)}
    </section>`;
  }

  function renderReport() {
    const { saved, issues, ignored, notes, sample, mapping } = report;
    if (saved) return html`<section class="card"><h2>${_("Imported")}</h2>${renderCounts(report)}${renderNotes(notes)}${renderDownloadButton(report)}</section>`;
    const summary = html`<h2>${_("This would add")}</h2>
      ${renderCounts(report)}
      ${ignored.length ? html`<div class="note"><h3>${_("Columns not used")}</h3>${renderChips(ignored)}</div>` : nothing}
      ${renderNotes(notes)}
      ${sample.length ? html`<h3>${_("The first rows")}</h3>${sample.map(renderSampleRow)}` : nothing}`;
    const importForm = () => renderForm({ onSubmit: () => showReport({ save: true }), submitLabel: _("Import") }, summary);
    return html`${issues.length ? renderIssuesCard() : nothing}${renderMapping(mapping, updateSpec)}
      ${issues.length ? html`<section class="card">${summary}</section>` : importForm()}`;
  }

  const renderProgress = ({ phase, completed, total }) =>
    html`<label class="import-progress">${PHASE_LABELS[phase]}<progress max=${total || nothing} value=${total ? completed : nothing}></progress></label>`;

  const renderImport = (record) =>
    html`<li class="row"><span class="grow"><strong><bdi>${record.file}</bdi></strong>
      <span class="muted">${[formatTime(record.at), record.by].filter(Boolean).join(" · ")}</span>
      <span class="muted">${_("New patients")}: ${formatNumber(record.new_patients)} · ${_("Results")}: ${formatNumber(record.results)}</span></span>
      ${record.undone ? renderTag(_("Undone")) : renderButton(_("Undo"), () => undoImport(record), { className: "link" })}</li>`;

  const updatePage = showPage("import", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Import a spreadsheet")}</h1>
    <div @change=${discardReport}>
      ${renderForm({ onSubmit: previewFile, submitLabel: _("Preview") }, [
        renderField("file", _("File"), FILE_OPTIONS),
        renderSelect("date_order", _("Date order"), DATE_ORDERS, { isRequired: false }),
        renderSelect("calendar", _("Calendar"), { "": _("As last time, or Gregorian"), gregorian: _("Gregorian"), ...Object.fromEntries(Object.entries(CALENDARS).slice(1)) }, { isRequired: false }),
        renderField("sheet", _("Sheet"), { isRequired: false, maxLength: 100 }),
      ])}
    </div>
    <div role="status">${progress && renderProgress(progress)}${undoMessage && html`<p class="note">${undoMessage}</p>`}</div>
    <div tabindex="-1" data-preview>${report && renderReport()}</div>
    ${history.length ? html`<h2>${_("Earlier imports")}</h2><ul class="list">${history.map(renderImport)}</ul>` : nothing}`);
}

export const routes = { import: showImport };
export const adminLinks = [{ path: "import", icon: "up", label: _("Import a spreadsheet"), order: 30 }];
