// Downloading the de-identified cohort.

import { sendRequest } from "../api.js";
import { renderBackLink, renderButton } from "../components.js";
import { downloadBlob, html, showPage } from "../dom.js";
import { _, getToday } from "../messages.js";

async function downloadCohort() {
  downloadBlob(await sendRequest("GET", "export", undefined, { hasTimeout: false }), `cohort-${getToday()}.csv`);
}

function showExport() {
  showPage("export", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Export")}</h1>
    <section class="card">
      <p>${_("One row for each assessed patient, with her answers and her first results. It has no names, numbers or dates.")}</p>
      <p>${_("It is still health data: rare answers can identify someone. The audit log records each export.")}</p>
      ${renderButton(_("Download the spreadsheet"), downloadCohort, { className: "button", icon: "down" })}
    </section>`);
}

export const routes = { export: showExport };
export const adminLinks = [{ path: "export", icon: "down", label: _("Export"), order: 35 }];
