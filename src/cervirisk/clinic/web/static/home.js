// The home page.

import { renderIcon } from "./components.js";
import { html, nothing, showPage } from "./dom.js";
import { renderTerms } from "./glossary.js";
import { _ } from "./messages.js";
import { canWorkOffline, state } from "./session.js";
import { renderListenButton } from "./speech.js";

const renderFeature = (icon, title, text) => html`<li>${renderIcon(icon)}<span><strong>${title}</strong>${text}</span></li>`;

function renderFeatures() {
  const privacyText = state.user ? _("Saved to your account, where staff cannot see it.") : _("No name is needed, and nothing is stored.");
  return html`<ul class="features">
    ${renderFeature("clock", _("About three minutes"), _("You can always answer: I do not know."))}
    ${renderFeature("lock", _("Private"), privacyText)}
    ${renderFeature("calendar", _("A clear next step"), _("What to do, and when."))}
  </ul>`;
}

/** The links to what staff can do with no network. */
export const renderOfflineLinks = () => html`<a class="button" href="#/visit">${_("New visit")}</a>
  <a class="button secondary" href="#/tickets">${_("Women seen offline")}</a>`;

export function showHome() {
  const canAssess = canWorkOffline();
  showPage("home", () => html`
    <section class="hero">
      <h1>${_("Is it time for your cervical screening?")}</h1>
      <p class="lead">${_("Screening is a quick test of your cervix. It finds changes early, before they can become cancer. Answer a few questions to learn what to do.")}</p>
      ${canAssess ? nothing : html`<a class="button light" href="#/start">${_("Start the check")}</a>`}
    </section>
    ${canAssess ? renderOfflineLinks() : [renderListenButton(), renderFeatures()]}
    ${canAssess ? nothing : html`<div class="card">${renderTerms(["cervix"])}</div>`}
    ${state.user ? nothing : html`<div class="button-row">
      <a class="button secondary" href="#/sign-in">${_("Sign in")}</a>
      <a class="button secondary" href="#/sign-up">${_("Create an account")}</a>
    </div>`}`);
}
