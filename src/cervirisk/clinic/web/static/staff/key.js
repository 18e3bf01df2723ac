// The encryption key: where it is, and the admin's confirmation that she has a copy.

import { api } from "../api.js";
import { renderBackLink, renderButton } from "../components.js";
import { html, navigateTo, showPage } from "../dom.js";
import { _ } from "../messages.js";
import { state } from "../session.js";

async function showKey() {
  const key = await api.get("key");
  state.needsKeyCopy = !key.copied;
  async function confirmCopy() {
    await api.post("key/confirm-copy", { id: key.id });
    state.needsKeyCopy = false;
    navigateTo("account", _("Saved."));
  }
  showPage("key", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Encryption key")}</h1>
    <p>${_("No record or backup can be read without this file on the server:")}</p>
    <p class="note file-path">${key.path}</p>
    <p>${_("Copy it to another device, and keep that apart from the backups. This command on the server makes a copy:")}</p>
    <p class="note file-path">cervirisk clinic copy-key FILE</p>
    ${key.copied ? html`<p class="banner success">${_("A copy of this key has been confirmed.")}</p>` : renderButton(_("I have a copy of this key"), confirmCopy)}`);
}

export const routes = { key: showKey };
export const adminLinks = [{ path: "key", icon: "lock", label: _("Encryption key"), order: 90 }];
