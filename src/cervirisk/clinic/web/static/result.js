// The result page of a woman's own check.

import { renderAdvice, renderEstimate } from "./advice.js";
import { buildAnswerRows } from "./check/answers.js";
import { renderDefinitions } from "./components.js";
import { html, showPage } from "./dom.js";
import { _, formatDate, getToday } from "./messages.js";

export const formatCheckDate = (date) => _("Checked on {date}", { date: formatDate(date) });

/** `result` has the fields of a check and of its advice. `actions` is the template of the closing buttons. */
export function showResult(result, actions) {
  showPage("result", () => html`
    <h1>${_("Your result")}</h1>
    <p class="muted subtitle">${formatCheckDate(result.date ?? getToday())}</p>
    ${renderAdvice(result.current_advice ?? result)}
    ${renderEstimate(_("Women with answers like yours"), result)}
    <details class="card no-print"><summary>${_("Answers")}</summary>${renderDefinitions(buildAnswerRows(result))}</details>
    <div class="no-print">${actions}</div>`);
}
