// The programme's figures.

import { api } from "../api.js";
import { html, nothing, showPage } from "../dom.js";
import { _, formatNumber, formatPercent } from "../messages.js";

const renderTile = (count, label, className = "") => html`<li class=${className}><strong>${formatNumber(count)}</strong>${label}</li>`;
const renderBar = (value, max, className = "") => html`<progress class=${className} max=${max} value=${value} aria-hidden="true"></progress>`;

function renderCalibration({ model, predicts, outcome, bands, women, predicted, observed }) {
  const maxRisk = Math.max(...bands.flatMap((band) => [band.predicted, band.observed]));
  const renderBand = (band) => html`<tr><td>${formatNumber(band.women)}</td>
    <td>${formatPercent(band.predicted)}${renderBar(band.predicted, maxRisk)}</td>
    <td>${formatPercent(band.observed)}${renderBar(band.observed, maxRisk, "observed")}</td></tr>`;
  return html`<section class="card">
    <h3>${_("Model {model} predicts {predicts}", { model, predicts })}</h3>
    <table>
      <thead><tr><th scope="col">${_("Women")}</th><th scope="col">${_("Predicted")}</th><th scope="col">${_("Observed")}</th></tr></thead>
      <tbody>${bands.map(renderBand)}</tbody>
      <tfoot><tr><td>${formatNumber(women)}</td><td>${formatPercent(predicted)}</td><td>${formatPercent(observed)}</td></tr></tfoot>
    </table>
    <p class="muted small">${_("From the lowest estimates to the highest, and then all together.")}
      ${outcome === "biopsy" ? _("A negative screening test counts as no abnormal biopsy; a positive one with no biopsy is left out.") : nothing}</p>
  </section>`;
}

async function showDashboard() {
  const figures = await api.get("dashboard");
  const { treated_within_six_months: treatedCount, needed_treatment, predicted_against_observed: calibrations } = figures;
  const treatedLabel = _("Treated within six months, of {needed_treatment} positive and not cleared", {
    needed_treatment: formatNumber(needed_treatment),
  });
  showPage("dashboard", () => html`
    <h1>${_("Programme figures")}</h1>
    <p class="muted subtitle">${_("Patients registered: {patients}", { patients: formatNumber(figures.patients) })}</p>
    <ul class="tiles">
      ${renderTile(figures.screened, _("Screened"))}
      ${renderTile(figures.positive, _("Positive"))}
      ${renderTile(figures.overdue, _("Overdue"), "overdue")}
      ${renderTile(figures.lost_to_follow_up, _("Lost to follow-up"), "urgent")}
      ${renderTile(treatedCount, [treatedLabel, renderBar(treatedCount, needed_treatment)], "wide")}
    </ul>
    <p class="muted small">${_("Overdue here includes referrals open for over 30 days. The worklist counts those under See first.")}</p>
    <h2>${_("Predicted against observed")}</h2>
    ${calibrations.length
      ? calibrations.map(renderCalibration)
      : html`<p class="card">${_("This appears once women with an estimate have been screened.")}</p>`}`);
}

export const routes = { dashboard: showDashboard };
export const tabs = [{ path: "dashboard", icon: "chart", label: _("Figures"), order: 40 }];
