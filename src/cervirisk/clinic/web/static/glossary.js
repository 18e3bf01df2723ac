// Explanations of clinical terms, with pictures. The terms are defined in i18n/glossary.py.

import { html, nothing, svg } from "./dom.js";
import { _, glossary } from "./messages.js";

const WOMB = svg`<path class="tissue" d="M45 22Q20 6 12 30M95 22q25-16 33 8" fill="none" />
  <path class="tissue filled" d="M70 10q30 0 28 22-2 18-16 36H58Q44 50 42 32 40 10 70 10z" />
  <path class="tissue" d="M54 80v44M86 80v44" fill="none" />
  <rect class="accent" x="57" y="66" width="26" height="22" rx="9" />`;

const renderCallout = (y, startX, text, className = "") =>
  svg`<path class="callout" d="M${startX} ${y}H136" /><text class=${className} x="140" y=${y + 5}>${text}</text>`;

const PICTURES = {
  cervix: () => [WOMB, renderCallout(44, 84, _("Womb")), renderCallout(77, 84, glossary.cervix.name, "strong"), renderCallout(110, 74, _("Vagina"))],
  iud: () => [WOMB, svg`<path class="device" d="M56 28h28M70 28v30" />`, renderCallout(44, 73, glossary.iud.name, "strong")],
  hpv_test: () => [WOMB, svg`<path class="device" d="M70 128V102" /><ellipse class="device" cx="70" cy="96" rx="3" ry="6" />`,
    renderCallout(77, 84, glossary.cervix.name), renderCallout(110, 73, _("Soft swab"), "strong")],
};

function renderTerm(key, hasPictures) {
  const { name, definition } = glossary[key];
  return html`<div class="term" data-term=${key}>
    <p><dfn>${name}</dfn>: ${definition}</p>
    ${hasPictures && PICTURES[key] ? html`<svg class="diagram" viewBox="0 0 270 130" role="img" aria-label="${name}: ${definition}">${PICTURES[key]()}</svg>` : nothing}
  </div>`;
}

export const renderTerms = (keys = [], { hasPictures = true } = {}) => keys.map((key) => renderTerm(key, hasPictures));
