// Templates that several pages share.

import { $, createClickListener, html, nothing, render, requestConfirmation } from "./dom.js";
import { _ } from "./messages.js";

export const ROLE_LABELS = { staff: _("Staff"), admin: _("Admin"), woman: _("Personal account") };

export const confirmErasure = () => requestConfirmation(_("This cannot be undone. Are you sure?"));

export const confirmDiscard = () =>
  requestConfirmation(_("Leave without saving these answers?"), { confirmLabel: _("Leave"), cancelLabel: _("Stay") });

/** `name` is a key of templates/icons.html. */
export const renderIcon = (name) => html`<svg class="icon" aria-hidden="true"><use href="#i-${name}" /></svg>`;

export const renderButton = (label, action, { className = "button secondary", icon } = {}) =>
  html`<button type="button" class=${className} @click=${createClickListener(action)}>${icon && renderIcon(icon)}${label}</button>`;

export const renderPrintButton = () => renderButton(_("Print"), () => print(), { icon: "print" });

export const renderLinkRow = ({ path, label, icon = "next" }) =>
  html`<li><a class="row" href="#/${path}">${renderIcon(icon)}<span class="grow">${label}</span></a></li>`;

export const renderBackLink = (path, label) =>
  html`<a class="back no-print" href="#/${path}">${renderIcon("back")}<bdi>${label}</bdi></a>`;

/** Return the first phone number in `text` as a tel: URL, or null. */
export function buildPhoneUrl(text) {
  const dialNumber = text.match(/\+?\d[\d ().-]*/)?.[0].replace(/[^+\d]/g, "");
  return dialNumber ? `tel:${dialNumber}` : null;
}

export const renderPhoneLink = (phone) =>
  html`<a class="link" href=${buildPhoneUrl(phone) ?? nothing}>${renderIcon("phone")}<bdi>${phone}</bdi></a>`;

export const renderTag = (label, className = "") => html`<span class="tag ${className}">${label}</span>`;

export const renderChips = (texts) => html`<ul class="chips">${texts.map((text) => html`<li>${text}</li>`)}</ul>`;

export const renderDefinitions = (rows) =>
  html`<dl>${rows.map(({ label, value }) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;

/**
 * Return an element that lists `firstPage.items` with `renderRow`, and calls `fetchPage(cursor)` on "Show more".
 * The element holds its own state, so create it outside the function that `showPage` calls.
 */
export function createPagedList(firstPage, fetchPage, renderRow) {
  const container = document.createElement("div");
  const rows = [];

  function appendPage({ items, next }) {
    rows.push(...items.map(renderRow));
    const showNextPage = async () => {
      const firstNewIndex = rows.length;
      appendPage(await fetchPage(next));
      $(`[data-rows] > :nth-child(${firstNewIndex + 1}) a`, container)?.focus();
    };
    const list = rows.length ? html`<ul class="list" data-rows>${rows}</ul>` : nothing;
    render([list, next && renderButton(_("Show more"), showNextPage, { className: "button secondary no-print" })], container);
  }

  appendPage(firstPage);
  return container;
}
