// The recall list, and the lists of appointments, home visits and recent calls.

import { html, nothing, showPage } from "../dom.js";
import { _ } from "../messages.js";
import { loadPatientList } from "./patient-list.js";
import { GROUP_LABELS, renderGroupCounts, renderListRow } from "./patient-rows.js";

const { referral, follow_up, routine } = GROUP_LABELS;
const LISTS = {
  "recalls": { label: _("To call"), description: _("Possible cancer, missed appointments, referrals open for over 30 days, and tests due within 30 days.") },
  "missed-appointments": { label: _("Missed"), description: _("Women who did not come to their appointment.") },
  "appointments": { label: _("Appointments"), description: _("Women who are expected, from today.") },
  "home-visits": { label: _("Home visits"), description: _("Women to recall who have no phone that works.") },
  "postponed-calls": { label: _("Later"), description: _("Women who return to the list when their next call is due.") },
  "recent-calls": { label: _("Recent calls"), description: _("The calls of the last 30 days. Undo any that is wrong.") },
};

async function showRecalls(segment) {
  const listName = Object.hasOwn(LISTS, segment ?? "") ? segment : "recalls";
  const hasGroups = ["recalls", "home-visits", "postponed-calls"].includes(listName);
  const { element, firstPage } = await loadPatientList(listName, {
    renderRow: renderListRow,
    groupLabels: hasGroups ? { referral, follow_up, routine } : {},
    emptyText: _("Nobody is waiting."),
  });
  const renderListLink = ([name, { label }]) =>
    html`<a href="#/recalls/${name}" aria-current=${name === listName ? "page" : nothing}>${label}</a>`;
  showPage("recalls", () => html`
    <h1>${_("Recall")}</h1>
    <nav class="list-switcher no-print" aria-label=${_("Recall")}>${Object.entries(LISTS).map(renderListLink)}</nav>
    <p class="muted" data-list=${listName}>${LISTS[listName].description}</p>
    ${listName === "recalls" ? renderGroupCounts(firstPage.groups, { referral: _("Referrals"), follow_up, routine }) : nothing}
    ${element}`);
}

export const routes = { recalls: showRecalls };
export const tabs = [{ path: "recalls", icon: "phone", label: _("Recall"), order: 30 }];
