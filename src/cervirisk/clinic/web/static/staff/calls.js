// Recording a call, and the state of a woman's recall on her line and her chart.

import { api } from "../api.js";
import { buildPhoneUrl, renderButton, renderIcon, renderTag } from "../components.js";
import { $, createClickListener, html, nothing, requestConfirmation } from "../dom.js";
import { renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { blockDoubleTap } from "../guards.js";
import { _, formatShortDate, getToday, language } from "../messages.js";
import { state } from "../session.js";
import { CLOSED_REASONS } from "./identity.js";
import { joinDetails } from "./shared.js";

const MS_PER_DAY = 86_400_000;
const QUICK_DAY_COUNT = 8;
const MAX_DAYS_AHEAD = 731;
const { moved, died, declined } = CLOSED_REASONS;
const CLOSING_OUTCOMES = { moved, died, declined };
const RETRY_OUTCOMES = { no_answer: _("No answer"), call_later: _("Call later"), wrong_number: _("Wrong number") };

/** The rows and charts whose call panel is open. */
const openPanels = new WeakSet();

const addDays = (dayCount) => new Date(Date.parse(getToday()) + dayCount * MS_PER_DAY).toISOString().slice(0, 10);

export const renderFutureDateField = (label, id) =>
  renderField("date", label, { type: "date", id, max: addDays(MAX_DAYS_AHEAD), min: getToday() });

export function formatCallOutcome({ outcome, date }) {
  if (outcome === "will_come") return _("Will come on {date}", { date: formatShortDate(date) });
  return joinDetails(RETRY_OUTCOMES[outcome] ?? CLOSING_OUTCOMES[outcome], date && formatShortDate(date));
}

/** Return an sms: URL. Anyone may read her phone, so the text names no clinic, test or result. */
function buildTextUrl({ text_phone, appointment }) {
  const body = [
    appointment >= getToday()
      ? _("Hello. This is a reminder that we expect you on {date}.", { date: formatShortDate(appointment) })
      : _("Hello. Please call us or come to see us this week."),
    state.contact.phone && _("Our number is {phone}.", { phone: state.contact.phone }),
  ];
  return `${buildPhoneUrl(text_phone)?.replace("tel:", "sms:")}?body=${encodeURIComponent(body.filter(Boolean).join(" "))}`;
}

/**
 * Return the templates of the recall of `patient`, a list row or a chart. After a change, `patient` is updated in
 * place and `onChange` is called.
 */
export function buildRecallControls(patient, onChange) {
  const { id, name, recall, closed } = patient;
  const { call_phone, text_phone, last_call, call_count, appointment, next_call } = recall;

  /** Apply the chart that `request` returns. The row stays listed, so that a mistake can be seen and undone. */
  async function applyChange(request, control) {
    const container = control.closest(".list-row, .card");
    const chart = await request;
    for (const field of ["recall", "recall_entries", "corrections", "closed", "closed_reason"]) patient[field] = chart[field];
    openPanels.delete(patient);
    onChange();
    blockDoubleTap();
    $("[data-toggle-call]", container)?.focus();
  }
  const saveCall = (body, control) => applyChange(api.post(`patients/${id}/calls`, { ...body, phone: call_phone }), control);
  const undoCall = ({ target }) => applyChange(api.delete(`patients/${id}/recall-entries/${last_call.id}`), target);

  async function closeRecord({ target }) {
    if (!(await requestConfirmation(_("{name} has an open referral. Take her off every list?", { name })))) return;
    await applyChange(api.patch(`patients/${id}`, { was: { closed_reason: null }, now: { closed_reason: last_call.outcome } }), target);
  }

  function setPanelOpen(isOpen) {
    if (isOpen) openPanels.add(patient);
    else openPanels.delete(patient);
    onChange();
  }

  const renderOutcome = (label, body) => html`<button type="button" class="button secondary" data-outcome=${body.outcome}
    @click=${createClickListener(({ target }) => saveCall(body, target))}>${label}</button>`;

  function renderQuickDay(_value, dayCount) {
    const date = addDays(dayCount);
    const weekday = new Date(`${date}T12:00`).toLocaleDateString(language, { weekday: "short" });
    return renderOutcome(dayCount ? `${weekday} ${Number(date.slice(8))}` : _("Today"), { outcome: "will_come", date });
  }

  const renderPanel = () => html`<div class="call-panel no-print">
    <fieldset><legend>${_("She will come on")}</legend>
      <div class="outcomes days">${Array.from({ length: QUICK_DAY_COUNT }, renderQuickDay)}</div></fieldset>
    <fieldset><legend>${_("Or")}</legend><div class="outcomes">
      ${Object.entries({ ...RETRY_OUTCOMES, ...CLOSING_OUTCOMES }).map(([outcome, label]) =>
        outcome === "wrong_number" && !call_phone ? nothing : renderOutcome(label, { outcome }))}</div></fieldset>
    ${renderForm(
      { onSubmit: ({ date }, form) => saveCall({ outcome: "will_come", date }, form), className: "inline", buttonClass: "secondary" },
      renderFutureDateField(_("Another day"), `call-date-${id}`),
    )}</div>`;

  const isMissed = appointment && appointment < getToday();
  const isClosureRefused = !closed && call_count > 0 && last_call?.outcome in CLOSING_OUTCOMES && !last_call.closure_before;
  const isCancerSuspected = (patient.reason ?? patient.advice.next_step.reason) === "suspected_cancer";
  const isReportedDead = last_call?.outcome === "died" || patient.closed_reason === "died";
  const closeButton = isCancerSuspected && !isReportedDead ? nothing : renderButton(_("Take her off the lists"), closeRecord, { className: "link no-print" });
  const tags = [
    call_phone || closed ? nothing : renderTag(_("No phone: visit her at home"), "overdue"),
    appointment && renderTag(
      isMissed ? _("Missed her appointment on {date}", { date: formatShortDate(appointment) }) : _("Appointment on {date}", { date: formatShortDate(appointment) }),
      isMissed ? "urgent" : "negative",
    ),
    !closed && !appointment && next_call > getToday() ? renderTag(_("Next call from {date}", { date: formatShortDate(next_call) })) : nothing,
  ];
  const lastCall = html`<div class="last-call" role="status">${last_call && html`
    <span class="attempt"><strong>${formatCallOutcome(last_call)}</strong>
      <span class="muted line">${formatShortDate(last_call.recorded)} · <bdi>${last_call.by}</bdi>
        ${call_count > 1 ? html` · ${_("Attempts: {count}", { count: call_count })}` : nothing}</span></span>
    ${renderButton(_("Undo"), undoCall, { className: "link no-print" })}
    ${isClosureRefused ? html`<span class="refusal">${_("Her referral stays open.")}</span>${closeButton}` : nothing}`}</div>`;
  const phoneUrl = call_phone && buildPhoneUrl(call_phone);
  const canText = text_phone && !closed && !isReportedDead;
  const isOpen = openPanels.has(patient);
  const links = html`
    ${phoneUrl && html`<a class="link" href=${phoneUrl} aria-label="${_("Call")} ${name}" @click=${() => setPanelOpen(true)}>${renderIcon("phone")}${_("Call")}</a>`}
    ${canText ? html`<a class="link" href=${buildTextUrl(recall)} aria-label="${_("Text")} ${name}">${renderIcon("speech")}${_("Text")}</a>` : nothing}
    <button type="button" class="link" data-toggle-call aria-expanded=${isOpen} @click=${() => setPanelOpen(!isOpen)}>${call_phone ? _("Record a call") : _("Record a home visit")}</button>`;
  return { tags, lastCall, links, panel: isOpen ? renderPanel() : nothing };
}
