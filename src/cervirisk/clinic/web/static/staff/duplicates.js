// The admin's lists of likely duplicates, and of records in which version 0.1.0 may have joined two women.

import { api } from "../api.js";
import { renderBackLink, renderButton } from "../components.js";
import { html, nothing, requestConfirmation, showPage } from "../dom.js";
import { blockDoubleTap } from "../guards.js";
import { _ } from "../messages.js";
import { describePatient, renderComparison } from "./identity.js";
import { mergePatients } from "./merge.js";

const SUSPICION_LABELS = {
  other_name: _("Rows with different names or birth dates were joined by their record number."),
  vowel_signs: _("Her name has vowel signs, which were ignored, so a woman with a similar name may have been joined to her."),
  opposite_results: _("One test is both positive and negative on the same day."),
  two_ages: _("Her visits give ages that do not fit each other."),
  hiv_reversed: _("She has HIV at one visit, and not at a later one."),
  fewer_pregnancies: _("She has had fewer pregnancies at a later visit."),
};

/** Show the items at `path`. `renderItem(item, removeItems)` may remove those that satisfy a predicate. */
async function showReviewList(path, { heading, introduction, renderItem }) {
  let items = [];
  let cursor;
  let isSearching = true;

  /** A page covers only part of the register, so an empty one is followed by the next. */
  async function fetchItems() {
    const previousCount = items.length;
    do {
      const page = await api.get(path, { cursor });
      items = [...items, ...page.items];
      cursor = page.next;
    } while (cursor && items.length === previousCount);
    isSearching = false;
    updatePage();
  }
  function removeItems(isResolved) {
    items = items.filter((item) => !isResolved(item));
    updatePage();
    blockDoubleTap();
  }

  const updatePage = showPage(path, () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${heading}</h1>
    <p>${introduction}</p>
    <div role="status">${items.length || cursor ? nothing : html`<p class="card">${isSearching ? _("Searching the register…") : _("There is nothing to check.")}</p>`}</div>
    ${items.length ? html`<ul class="list review-list">${items.map((item) => html`<li>${renderItem(item, removeItems)}</li>`)}</ul>` : nothing}
    ${cursor ? renderButton(_("Show more"), fetchItems) : nothing}`);
  await fetchItems();
}

function renderPair(pair, removePairs) {
  const [newer, older] = [pair.first, pair.second].toSorted((left, right) => right.last_contact.localeCompare(left.last_contact));
  async function mergePair() {
    if (await mergePatients(newer, older)) removePairs(({ first, second }) => [first.id, second.id].includes(older.id));
  }
  async function dismissPair() {
    if (!(await requestConfirmation(_("Remove this from the list? The records stay as they are.")))) return;
    await api.post(`patients/${newer.id}/distinct`, { patient_id: older.id });
    removePairs((other) => other === pair);
  }
  const renderLink = ({ id }, label) => html`<a href="#/patient/${id}">${label}</a>`;
  return html`${renderComparison(newer, older, { leftHeading: renderLink(newer, _("This record")), rightHeading: renderLink(older, _("The other record")) })}
    <div class="button-row">${renderButton(_("One woman"), mergePair, { className: "button" })}${renderButton(_("Two women"), dismissPair)}</div>`;
}

function renderSuspectRecord(record, removeRecords) {
  async function dismissRecord() {
    if (!(await requestConfirmation(_("Remove this from the list? The records stay as they are.")))) return;
    await api.delete(`suspect-records/${record.id}`);
    removeRecords((other) => other === record);
  }
  return html`<strong><bdi>${record.name}</bdi></strong>
    <p class="muted">${describePatient(record)}</p>
    ${record.suspicions.map((suspicion) => html`<p>${SUSPICION_LABELS[suspicion]}</p>`)}
    <div class="button-row"><a class="button" href="#/patient/${record.id}">${_("Open her record")}</a>
      ${renderButton(_("I have checked it"), dismissRecord)}</div>`;
}

const showDuplicates = () => showReviewList("duplicates", {
  heading: _("Likely duplicates"),
  introduction: _("Each pair may be one woman with two records."),
  renderItem: renderPair,
});

const showSuspectRecords = () => showReviewList("suspect-records", {
  heading: _("Records that may hold two women"),
  introduction: _("Version 0.1.0 sometimes joined two women. Compare each record with the paper register, and move any entry that is someone else's."),
  renderItem: renderSuspectRecord,
});

export const routes = { "duplicates": showDuplicates, "suspect-records": showSuspectRecords };
export const adminLinks = [
  { path: "duplicates", icon: "user", label: _("Likely duplicates"), order: 32 },
  { path: "suspect-records", icon: "search", label: _("Records that may hold two women"), order: 34 },
];
