// The next step as this device computes it, from the generated rules.

import { STEP_TEXTS } from "/rules.js";
import { html, nothing } from "../dom.js";
import { _, formatDate, getToday } from "../messages.js";
import { offlineCredentials } from "../outbox.js";
import { computeAdvice } from "./offline-rules.js";

/** The staff manifest has the translations of these texts. */
const getStepText = (group, key) => _(STEP_TEXTS.get(group).get(key));

export const getProgramme = () => offlineCredentials.get()?.programme ?? {};

/** Return today's advice for `subject`, after its own entries and `newEntries`. */
export function computeSubjectAdvice({ patient, person, entries }, ...newEntries) {
  const today = getToday();
  const allEntries = [...entries, ...newEntries];
  if (!patient && !allEntries.some(({ assessment }) => assessment)) {
    allEntries.unshift({ date: today, assessment: { answers: { age: person.age } } });
  }
  return computeAdvice(patient ?? { birth_date: person.birth_date }, allEntries, today, getProgramme());
}

function formatAction({ action, due, deferred }, isPregnant) {
  let text = getStepText("actions", action);
  if (deferred) text = _("She is pregnant: do not treat now. After the birth: {action}", { action: text });
  else if (isPregnant) text = _("{action} She is pregnant: tell whoever sees her.", { action: text });
  return due > getToday() ? _("From {due}: {action}", { due: formatDate(due), action: text }) : text;
}

function renderAction(step, isPregnant) {
  const { action, deferred } = step;
  if (!action) return nothing;
  const criteria = action === "ablation" && !deferred ? [...STEP_TEXTS.get("checklist").keys()] : [];
  return html`<p class="strong" data-action>${formatAction(step, isPregnant)}</p>
    ${criteria.length ? html`<p>${_("She is eligible for ablation only if all of these are true:")}</p>
      <ul class="ablation-checklist">${criteria.map((name) => html`<li>${getStepText("checklist", name)}</li>`)}</ul>` : nothing}`;
}

/** Render the step that HIV would give, if her status is unknown and that step differs. */
function renderHivNote(step, stepIfHiv, isPregnant) {
  if (!stepIfHiv || ["code", "due", "action"].every((field) => step[field] === stepIfHiv[field])) return nothing;
  return html`<p class="note no-print" data-if-hiv>${_("Her HIV status is not known: offer her a test. If she has HIV:")}
    <strong>${stepIfHiv.action ? formatAction(stepIfHiv, isPregnant) : getStepText("titles", stepIfHiv.code)}</strong></p>`;
}

function describeMissingHistory({ patient, isPartial }) {
  if (isPartial) return _("This advice lacks her earlier entries on this device, and may lack her stored history. Ask her about earlier results and treatment.");
  return patient ? null : _("This advice lacks any stored history. If she has been here before, ask her about earlier results and treatment.");
}

/** Render the card for `advice`, and say what history it lacks. */
export function renderComputedAdvice({ step, referral, stepIfHiv, isPregnant }, subject) {
  const missingHistory = describeMissingHistory(subject);
  return html`<section class="card step computed-advice ${step.code}" data-advice>
    <p class="eyebrow">${_("Her next step")}</p>
    <h2>${getStepText("titles", step.code)}</h2>
    <p>${getStepText("reasons", step.reason)}</p>
    ${renderAction(step, isPregnant)}
    ${referral && html`<p>${getStepText("reasons", referral.reason)}</p>${renderAction(referral, isPregnant)}`}
    ${renderHivNote(step, stepIfHiv, isPregnant)}
    ${missingHistory && html`<p class="note">${missingHistory}</p>`}
  </section>`;
}
