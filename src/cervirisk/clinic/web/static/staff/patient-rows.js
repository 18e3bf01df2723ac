// The rows and group counts of patient lists.

import { renderIcon, renderTag } from "../components.js";
import { html, nothing } from "../dom.js";
import { _, formatNumber, formatPercent, formatShortDate, getToday } from "../messages.js";
import { buildRecallControls } from "./calls.js";
import { describePatient, renderClosedTag } from "./identity.js";
import { formatPrecancerRisk, joinDetails } from "./shared.js";

export const GROUP_LABELS = {
  urgent: _("See first"),
  overdue: _("Overdue"),
  due: _("Due"),
  referral: _("Referral not completed"),
  follow_up: _("Follow-up"),
  routine: _("Routine"),
};

const formatDueDate = (due) => (due < getToday() ? _("waiting since {due}", { due: formatShortDate(due) }) : formatShortDate(due));

function renderChartLink(row) {
  const { id, name, why, due, group, action, risk, precancer_risk } = row;
  return html`<a class="row" href="#/patient/${id}"><span class="grow">
    <span class="row-part"><strong><bdi>${name}</bdi></strong><span class="muted">${describePatient(row)}</span>
      ${row.closed ? html`<span class="tags">${renderClosedTag(row)}</span>` : nothing}</span>
    <span class="row-part row-need">
      ${row.closed_reason === "died" ? nothing : html`<span>${joinDetails(why, due && formatDueDate(due))}</span>`}
      ${action && (group || row.recall.appointment) ? html`<span class="strong">${action.text}</span>` : nothing}
      <span class="tags">
        ${group && renderTag(GROUP_LABELS[group], group)}
        ${precancer_risk === null ? nothing : renderTag(formatPrecancerRisk(row))}
        ${risk ? renderTag(_("Estimate {risk}", { risk: formatPercent(risk) })) : nothing}
      </span></span></span>${renderIcon("next")}</a>`;
}

export const renderPatientRow = (row) => html`<li>${renderChartLink(row)}</li>`;

/** Render a row for `loadPatientList`, with the state of her recall and the controls that change it. */
export function renderListRow(row, updateList) {
  const { tags, lastCall, links, panel } = buildRecallControls(row, updateList);
  return html`${renderChartLink(row)}
    <div class="row-recall"><div class="tags">${tags}</div>${lastCall}<div class="row-links no-print">${links}</div></div>
    ${panel}`;
}

/** `groupLabels` maps each group to show to its label. */
export function renderGroupCounts(counts, groupLabels) {
  const renderTile = ([group, label]) => html`<li class=${group}><strong>${formatNumber(counts[group])}</strong>${label}</li>`;
  return html`<ul class="tiles three-columns">${Object.entries(groupLabels).map(renderTile)}</ul>`;
}
