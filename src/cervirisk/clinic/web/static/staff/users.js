// Staff accounts.

import { api } from "../api.js";
import { renderBackLink, renderIcon, renderTag, ROLE_LABELS } from "../components.js";
import { html, navigateTo, nothing, showPage } from "../dom.js";
import { renderCheckbox, renderField, renderNewPassword, renderSelect } from "../fields.js";
import { renderForm } from "../forms.js";
import { _ } from "../messages.js";

const renderRoleSelect = (value) =>
  renderSelect("role", _("Role"), { staff: ROLE_LABELS.staff, admin: ROLE_LABELS.admin }, { value, isRequired: false });

const renderUserRow = ({ id, name, role, disabled, needs }) =>
  html`<li><a class="row" href="#/users/${id}"><span class="grow"><strong><bdi>${name}</bdi></strong>
    <span class="tags">
      ${renderTag(ROLE_LABELS[role])}
      ${disabled ? renderTag(_("Disabled"), "urgent") : nothing}
      ${needs && renderTag(_("Not set up yet"), "overdue")}
    </span></span>${renderIcon("next")}</a></li>`;

function showUser(user) {
  async function saveUser(values) {
    await api.patch(`users/${user.id}`, { ...values, password: values.password || null, version: user.version });
    navigateTo("users", _("Saved."));
  }
  showPage("user", () => html`
    ${renderBackLink("users", _("Staff"))}
    <h1><bdi>${user.name}</bdi></h1>
    ${renderForm({ onSubmit: saveUser }, [
      renderRoleSelect(user.role),
      renderField("password", _("Temporary password"), { type: "password", isRequired: false, autocomplete: "new-password" }),
      renderCheckbox("reset_second_factor", _("Reset two-step sign-in")),
      renderCheckbox("disabled", _("Disable this account"), user.disabled),
    ])}`);
}

async function addUser(values) {
  await api.post("users", values);
  navigateTo("users", _("Saved."));
}

async function showUsers(userId) {
  const { items: users } = await api.get("users", { limit: 500 });
  const selectedUser = users.find(({ id }) => id === userId);
  if (selectedUser) return showUser(selectedUser);
  users.sort((a, b) => a.name.localeCompare(b.name));
  showPage("users", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Staff")}</h1>
    <ul class="list">${users.map(renderUserRow)}</ul>
    ${renderForm({ onSubmit: addUser, submitLabel: _("Add") }, [
      html`<h2>${_("Add a member of staff")}</h2>`,
      renderField("username", _("User name"), { isVerbatim: true }),
      renderNewPassword("password", _("Temporary password")),
      renderRoleSelect(),
    ])}`);
}

export const routes = { users: showUsers };
export const adminLinks = [{ path: "users", icon: "user", label: _("Staff"), order: 10 }];
