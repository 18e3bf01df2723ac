// The user's own account.

import { api } from "./api.js";
import { renderBackLink, renderButton, renderIcon, renderLinkRow, renderPrintButton, ROLE_LABELS } from "./components.js";
import { html, navigateTo, nothing, showPage } from "./dom.js";
import { renderField, renderNewPassword, renderPassword } from "./fields.js";
import { renderForm } from "./forms.js";
import { _, formatTime } from "./messages.js";
import { endSession, refreshSession, signOut, state } from "./session.js";
import { staffExports } from "./staff-loader.js";

const renderSignOutButton = () => renderButton(_("Sign out"), signOut);
const renderCurrentPassword = () => renderPassword("password", _("Current password"));
const renderSection = (heading, rows) => html`<h2>${heading}</h2><ul class="list">${rows}</ul>`;

function renderTokenRow({ id, label, created }) {
  const revokeToken = async () => {
    await api.delete(`tokens/${id}`);
    navigateTo("account", _("Saved."));
  };
  return html`<li class="row"><span class="grow">${label}<span class="muted">${formatTime(created)}</span></span>
    ${renderButton(_("Remove"), revokeToken, { className: "link" })}</li>`;
}

async function showAccount() {
  const { name, role, second_factor, recovery_codes } = state.user;
  const tokens = await api.get("tokens").catch((error) => (error.status === 0 ? { items: [] } : Promise.reject(error)));
  const otherTokens = tokens.items.filter((token) => !token.is_current);
  const secondFactorStatus = second_factor ? _("On. Recovery codes left: {recovery_codes}", { recovery_codes }) : _("Off");
  const dataLinks = [
    { path: "my-data", label: _("Download my data"), icon: "down" },
    { path: "erase", label: _("Erase my account"), icon: "bin" },
  ];
  showPage("account", () => html`
    <h1>${_("Account")}</h1>
    <p class="muted subtitle"><bdi>${name}</bdi> · ${ROLE_LABELS[role]}</p>
    ${role === "admin" ? renderSection(_("Run the clinic"), staffExports.adminLinks.map(renderLinkRow)) : nothing}
    ${renderSection(_("Security"), html`
      <li><a class="row" href="#/second-factor">${renderIcon("phone")}
        <span class="grow">${_("Two-step sign-in")} <span class="muted">${secondFactorStatus}</span></span></a></li>
      ${renderLinkRow({ path: "password", label: _("Change your password"), icon: "lock" })}`)}
    ${otherTokens.length ? renderSection(_("Also signed in"), otherTokens.map(renderTokenRow)) : nothing}
    ${role === "woman" ? renderSection(_("Your data"), dataLinks.map(renderLinkRow)) : nothing}
    ${renderSignOutButton()}`);
}

function showPasswordChange() {
  async function changePassword(passwords) {
    await api.post("account/password", passwords);
    await refreshSession();
    navigateTo("", _("Saved."));
  }
  showPage("password", () => html`
    <h1>${_("Change your password")}</h1>
    ${state.user.needs && html`<p>${_("Your password is temporary. Choose one that only you know.")}</p>`}
    ${renderForm({ onSubmit: changePassword }, [renderCurrentPassword(), renderNewPassword("new_password", _("New password"))])}
    ${state.user.needs && renderSignOutButton()}`);
}

function showRecoveryCodes(codes) {
  showPage("recovery", () => html`
    <h1>${_("Keep these recovery codes")}</h1>
    <p>${_("Each lets you in once if you lose your phone. They will not be shown again.")}</p>
    <ul class="card codes">${codes.map((code) => html`<li><code>${code}</code></li>`)}</ul>
    <div class="button-row no-print">${renderPrintButton()}<a class="button" href="#/">${_("Continue")}</a></div>`);
}

function showAuthenticator({ secret, qr }) {
  async function confirmCode(values) {
    showRecoveryCodes((await api.post("account/second-factor/confirm", values)).recovery_codes);
    state.user.needs = null;
    await refreshSession();
  }
  const codeOptions = { hint: _("The six digits that the app now shows."), autocomplete: "one-time-code", inputMode: "numeric" };
  showPage("authenticator", () => html`
    <h1>${_("Link your authenticator")}</h1>
    ${renderForm({ onSubmit: confirmCode, submitLabel: _("Confirm") }, html`
      <p>${_("Scan this with your authenticator app, or type the key into it.")}</p>
      <img class="qr" src=${qr} alt=${_("QR code of the key")} />
      <p><code data-secret>${secret.replace(/(.{4})(?=.)/g, "$1 ")}</code></p>
      ${renderField("code", _("Code"), codeOptions)}`)}`);
}

function showSecondFactor() {
  const startEnrolment = async (values) => showAuthenticator(await api.post("account/second-factor", values));
  showPage("second-factor", () => html`
    <h1>${_("Two-step sign-in")}</h1>
    <p>${_("You will sign in with your password and a code from an authenticator app. Staff must use it.")}</p>
    ${renderForm({ onSubmit: startEnrolment, submitLabel: _("Set it up") }, renderCurrentPassword())}
    ${state.user.needs && renderSignOutButton()}`);
}

function showAccountErasure() {
  async function eraseAccount(values) {
    await api.post("account/erase", values);
    localStorage.clear();
    await endSession(_("It has been erased."));
  }
  showPage("erase", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Erase my account")}</h1>
    <p>${_("Your account and all your saved checks will be erased for good. Any record that a clinic keeps of your visits is separate.")}</p>
    ${renderForm({ onSubmit: eraseAccount, submitLabel: _("Erase everything"), buttonClass: "danger" }, renderCurrentPassword())}`);
}

export const routes = {
  account: showAccount,
  password: showPasswordChange,
  "second-factor": showSecondFactor,
  erase: showAccountErasure,
};
