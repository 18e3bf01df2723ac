// The day's worklist.

import { html, navigateTo, nothing, showPage } from "../dom.js";
import { renderField } from "../fields.js";
import { parseDecimal, renderForm } from "../forms.js";
import { _ } from "../messages.js";
import { isHeldEntryUrgent, loadHeldEntries, renderHeldEntry } from "./held-entries.js";
import { createStorageNotice } from "./offline-storage.js";
import { loadPatientList } from "./patient-list.js";
import { GROUP_LABELS, renderGroupCounts, renderListRow } from "./patient-rows.js";
import { renderAssessButton } from "./shared.js";

const DEFAULT_SLOT_COUNT = 20;

function saveSlotCount({ slots }) {
  localStorage.setItem("slots", parseDecimal(slots));
  navigateTo("worklist");
}

async function showWorklist() {
  const slots = localStorage.getItem("slots") ?? DEFAULT_SLOT_COUNT;
  const { urgent, overdue, due } = GROUP_LABELS;
  const listOptions = { renderRow: renderListRow, groupLabels: { urgent, overdue, due }, pageSize: slots };
  const [{ element, firstPage: page }, heldEntries] = await Promise.all([loadPatientList("worklist", listOptions), loadHeldEntries()]);
  heldEntries.sort((a, b) => isHeldEntryUrgent(b) - isHeldEntryUrgent(a));
  const counts = { ...page.groups, urgent: (page.groups.urgent ?? 0) + heldEntries.filter(isHeldEntryUrgent).length };
  const storageNotice = createStorageNotice();
  showPage("worklist", () => html`
    <h1>${_("Worklist")}</h1>
    ${renderAssessButton()}
    <a class="button secondary no-print" href="#/samples">${_("Laboratory results")}</a>
    ${storageNotice}
    ${renderGroupCounts(counts, { urgent, overdue, due })}
    ${heldEntries.map(renderHeldEntry)}
    ${renderForm(
      { onSubmit: saveSlotCount, submitLabel: _("Update"), buttonClass: "secondary", className: "inline" },
      renderField("slots", _("Slots today"), { value: slots, inputMode: "numeric", min: 1, max: 500, isInteger: true }),
    )}
    ${element}
    ${page.total + heldEntries.length ? nothing : html`<p class="card">${_("Nobody is waiting.")}</p>`}`);
}

export const routes = { worklist: showWorklist };
export const tabs = [{ path: "worklist", icon: "list", label: _("Worklist"), order: 10 }];
