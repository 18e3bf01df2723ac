// The clinic's name, address and phone, which every next step shows.

import { api } from "../api.js";
import { renderBackLink } from "../components.js";
import { html, navigateTo, showPage } from "../dom.js";
import { renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { _ } from "../messages.js";
import { state } from "../session.js";

const TITLE = _("Clinic address and phone");

async function saveContact(values) {
  state.contact = await api.put("contact", values);
  navigateTo("contact", _("Saved."));
}

async function showContact() {
  const { name, address, phone } = await api.get("contact");
  const options = { isRequired: false, maxLength: 200 };
  showPage("contact", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${TITLE}</h1>
    <p>${_("Anyone who does the check sees these with her next step. They are printed with it.")}</p>
    ${renderForm({ onSubmit: saveContact, isGuarded: true }, [
      renderField("name", _("Name of the clinic"), { ...options, value: name }),
      renderField("address", _("Address"), { ...options, value: address, hint: _("Add a landmark or opening hours if they help.") }),
      renderField("phone", _("Phone"), { ...options, value: phone, type: "tel" }),
    ])}`);
}

export const routes = { contact: showContact };
export const adminLinks = [{ path: "contact", icon: "place", label: TITLE, order: 15 }];
