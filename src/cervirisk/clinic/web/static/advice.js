// The next step and the risk estimate, on a woman's result and on a patient's chart.

import { api } from "./api.js";
import { renderButton, renderChips, renderIcon, renderPhoneLink, renderPrintButton } from "./components.js";
import { downloadBlob, html, nothing, svg } from "./dom.js";
import { renderTerms } from "./glossary.js";
import { _, getToday } from "./messages.js";
import { state } from "./session.js";
import { renderListenButton } from "./speech.js";

const PICTOGRAM_COLUMN_COUNT = 20;

const renderFact = (icon, label, value, className = "") =>
  html`<div class=${className}><dt>${renderIcon(icon)}${label}</dt><dd>${value}</dd></div>`;

function renderLocation(step) {
  const { name, address, phone } = step.reason === "cancer_care" ? {} : state.contact;
  // Her test may have been done at another clinic.
  const needsGeneralLocation = step.code === "await_result" || !(name || address);
  const lines = [needsGeneralLocation && step.where, name, address].filter(Boolean);
  return [lines.map((line) => html`<bdi class="line">${line}</bdi>`), phone && renderPhoneLink(phone)];
}

function renderNextStep(step) {
  const downloadReminder = async () => downloadBlob(await api.post("reminder", { due: step.due }), "reminder.ics");
  return html`<section class="card step ${step.code}">
    <p class="eyebrow">${_("Your next step")}</p>
    <h2>${step.title}</h2>
    ${renderListenButton()}
    ${step.when && html`<dl class="facts">
      ${renderFact("calendar", _("When"), step.when, "due-date")}
      ${renderFact("place", _("Where"), renderLocation(step))}
      ${renderFact("speech", _("What to say"), html`<q>${step.what_to_say}</q>`)}
    </dl>`}
    <p>${step.advice}</p>
    <div class="button-row no-print">
      ${step.due > getToday() ? renderButton(_("Remind me"), downloadReminder, { icon: "calendar" }) : nothing}
      ${renderPrintButton()}
    </div>
    ${renderTerms(step.terms)}
  </section>`;
}

const renderInstruction = ({ title, text, terms, is_private }) =>
  html`<section class="card instruction ${is_private ? "no-print" : ""}">
    <h2>${title}</h2><p>${text}</p>${renderTerms(terms, { hasPictures: false })}${renderListenButton()}
  </section>`;

/** Render one card for the next step, and one for each further instruction. */
export const renderAdvice = ({ next_step, instructions }) => [renderNextStep(next_step), instructions.map(renderInstruction)];

function renderPictogram({ in_100, statement }) {
  const renderPerson = (_value, index) =>
    svg`<use href="#person" x=${(index % PICTOGRAM_COLUMN_COUNT) * 14} y=${Math.floor(index / PICTOGRAM_COLUMN_COUNT) * 22}
      class=${index < in_100 ? "highlighted" : nothing} />`;
  return html`<svg class="pictogram" viewBox="0 0 280 110" role="img" aria-label=${statement}>
    ${Array.from({ length: 100 }, renderPerson)}</svg>`;
}

export const renderProvenance = ({ model, rules }) =>
  html`<p class="muted small">${rules ? _("Model {model}. Rules: {rules}.", { model, rules }) : model}</p>`;

/** The patient takes the printout home, so it omits her answers. The full caveat may mention contraception. */
export const renderEstimate = (heading, estimate) =>
  html`<section class="card ${estimate.caveat ? "" : "no-print"}" data-estimate>
    <h2>${heading}</h2>
    <p class="lead">${estimate.statement}</p>
    ${estimate.caveat && html`${renderPictogram(estimate)}
      <p class="strong"><span class="no-print">${estimate.caveat}</span>
        <span class="print-only">${_("This is not your chance of having cancer, and it does not change your next step.")}</span></p>`}
    ${renderTerms(estimate.terms, { hasPictures: false })}
    ${renderListenButton()}
    <details class="inline-details no-print"><summary>${_("Details")}</summary>
      ${estimate.range && html`<p>${estimate.range}</p>`}
      ${estimate.main_reasons.length ? html`<h3>${_("What raises it most")}</h3>${renderChips(estimate.main_reasons)}` : nothing}
      ${estimate.disbelieved.length ? html`<p>${_("Some answers contradict each other, and were left out.")}</p>` : nothing}
      ${renderProvenance(estimate)}
    </details>
  </section>`;
