// A list of patients that can be filtered, extended and printed.

import { api } from "../api.js";
import { renderButton, renderIcon } from "../components.js";
import { $, html, nothing, render, showError } from "../dom.js";
import { _, formatDate, formatNumber, getToday } from "../messages.js";

const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_SIZE = 500;
const TYPING_PAUSE_MS = 300;

function renderFilterSelect(name, label, choices, onChange) {
  return html`<label><span>${label}</span><select name=${name} @change=${onChange}><option value="">${_("All")}</option>
    ${Object.entries(choices).map(([value, text]) => html`<option value=${value}>${text}</option>`)}</select></label>`;
}

/**
 * Load the first page of `GET /lists/{listName}`, and return `{ element, firstPage, updateList }`.
 * `renderRow(row, updateList)` returns the content of an `li`. Each row's nodes are kept for as long as its patient is listed.
 */
export async function loadPatientList(listName, { renderRow, groupLabels = {}, emptyText, pageSize = DEFAULT_PAGE_SIZE }) {
  const element = document.createElement("div");
  const filter = { text: "", group: "", action: "" };
  let requestCount = 0;
  let typingTimer;

  function fetchPage(cursor, limit = pageSize) {
    const { text, ...codes } = filter;
    const query = { ...codes, cursor, limit };
    // The text may be a name, so it is never put in a URL.
    return text ? api.post(`lists/${listName}/search`, { text }, { query }) : api.get(`lists/${listName}`, query);
  }

  const firstPage = await fetchPage();
  let page = firstPage;

  /** Replace the page by the result of `loadPage`, unless a later request has begun. */
  async function replacePage(loadPage) {
    const requestId = ++requestCount;
    const newPage = await loadPage();
    if (requestId !== requestCount) return;
    page = newPage;
    updateList();
  }

  const appendPage = (limit) => replacePage(async () => {
    const nextPage = await fetchPage(page.next, limit);
    const listedIds = new Set(page.items.map(({ id }) => id));
    return { ...nextPage, items: [...page.items, ...nextPage.items.filter(({ id }) => !listedIds.has(id))] };
  });

  function applyFilter({ target }) {
    filter[target.name] = target.value.trim();
    clearTimeout(typingTimer);
    const reloadList = () => element.isConnected && replacePage(fetchPage).catch((error) => error.name === "AbortError" || showError(error));
    typingTimer = setTimeout(reloadList, target.name === "text" ? TYPING_PAUSE_MS : 0);
  }

  async function showMore() {
    const rowCount = page.items.length;
    await appendPage();
    $(`[data-rows] > :nth-child(${rowCount + 1}) a`, element)?.focus();
  }

  async function printList() {
    while (page.next) await appendPage(MAX_PAGE_SIZE);
    print();
  }

  const rowElements = new Map();
  function updateRowElement(row) {
    if (!rowElements.has(row.id)) rowElements.set(row.id, Object.assign(document.createElement("li"), { className: "list-row" }));
    render(renderRow(row, updateList), rowElements.get(row.id));
    return rowElements.get(row.id);
  }

  function updateList() {
    const isFiltered = Object.values(filter).some(Boolean);
    const filterLabels = [filter.text, groupLabels[filter.group], firstPage.actions[filter.action]];
    const countText = _("Showing {shown} of {total}", { shown: formatNumber(page.items.length), total: formatNumber(page.total) });
    const tools = html`<div class="list-tools no-print">
      <details class="list-filter" ?open=${matchMedia("(min-width: 60rem)").matches}><summary>${renderIcon("search")}${_("Filter")}</summary>
        <div class="filter-fields">
          <label><span>${_("Name, number or village")}</span><input type="search" name="text" maxlength="200" autocomplete="off" @input=${applyFilter} /></label>
          ${Object.keys(groupLabels).length ? renderFilterSelect("group", _("Group"), groupLabels, applyFilter) : nothing}
          ${renderFilterSelect("action", _("What she needs"), firstPage.actions, applyFilter)}
        </div></details>
      ${renderButton(_("Print"), printList, { className: "link", icon: "print" })}</div>`;
    render(html`
      ${firstPage.total ? html`${tools}<p class="muted small" role="status">${countText}<span class="row-need">${filterLabels.filter(Boolean).map((label) => ` · ${label}`)}</span><span class="print-only"> · ${formatDate(getToday())}</span></p>` : nothing}
      ${page.items.length ? html`<ul class="list" data-rows>${page.items.map(updateRowElement)}</ul>` : nothing}
      ${!page.items.length && (isFiltered || emptyText) ? html`<p class="card">${isFiltered ? _("No patient matches.") : emptyText}</p>` : nothing}
      ${page.next && renderButton(_("Show more"), showMore, { className: "button secondary no-print" })}`, element);
  }

  element.className = "patient-list";
  updateList();
  return { element, firstPage, updateList };
}
