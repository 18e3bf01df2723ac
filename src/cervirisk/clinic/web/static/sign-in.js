// Sign-in and sign-up.

import { api } from "./api.js";
import { renderButton } from "./components.js";
import { $, html, navigateTo, nothing, showPage, view } from "./dom.js";
import { renderField, renderNewPassword, renderPassword } from "./fields.js";
import { renderForm } from "./forms.js";
import { clearUnsaved } from "./guards.js";
import { _ } from "./messages.js";
import { isStaff, recordFailedSignIn, sendQueuedEntries, startSession, state } from "./session.js";

/** An anonymous result is saved only if the user chose "Keep it" on it, and never to a staff account. */
function completeSignIn(session) {
  const { ownResult } = state.healthData;
  startSession(session);
  const shouldSave = ownResult?.isSaveRequested && !isStaff() && !state.user.needs;
  state.healthData = shouldSave ? { ownResult } : {};
  navigateTo(shouldSave ? "keep" : "");
  sendQueuedEntries();
}

const renderUsername = (hint) => renderField("username", _("User name"), { hint, autocomplete: "username", isVerbatim: true });

/** The user who asked to keep the result may have left, so the next one can identify it and discard it. */
function renderSaveNotice() {
  const { ownResult } = state.healthData;
  if (!ownResult?.isSaveRequested) return nothing;
  const discardResult = () => {
    state.healthData = {};
    clearUnsaved();
    navigateTo(view.dataset.page);
  };
  return html`<div class="note">
    <p>${_("The check that was just done, for a woman aged {age}, will be saved to this account.", { age: ownResult.check.answers.age })}</p>
    ${renderButton(_("That is not my check"), discardResult, { className: "link" })}
  </div>`;
}

function showSignIn() {
  let isCodeShown = false;

  async function signIn(credentials) {
    try {
      completeSignIn(await api.post("session", credentials));
    } catch (error) {
      if (error.code === "wrong_credentials") await recordFailedSignIn();
      // A valid code lets the owner bypass a lockout caused by someone else's attempts.
      isCodeShown ||= ["code_required", "too_many_attempts"].includes(error.code);
      updatePage();
      if (error.code !== "code_required") throw error;
      $("[name=code]").focus();
    }
  }

  const codeOptions = {
    hint: _("From your authenticator app, or one of your recovery codes."),
    autocomplete: "one-time-code",
    isVerbatim: true,
  };
  const updatePage = showPage("sign-in", () => html`
    <h1>${_("Sign in")}</h1>
    ${renderSaveNotice()}
    ${renderForm({ onSubmit: signIn, submitLabel: _("Sign in") }, [
      renderUsername(),
      renderPassword("password", _("Password")),
      isCodeShown ? renderField("code", _("Code"), codeOptions) : nothing,
    ])}
    <a class="button secondary" href="#/sign-up">${_("Create an account")}</a>`);
}

function showSignUp() {
  const unconfirmedUsernames = new Set();

  /** A request whose response was lost may have created the account, so a conflict on retry signs in instead. */
  async function createAccount(credentials) {
    try {
      return await api.post("account", credentials);
    } catch (error) {
      if (error.status === 0 || error.status >= 500) unconfirmedUsernames.add(credentials.username);
      if (error.status !== 409 || !unconfirmedUsernames.has(credentials.username)) throw error;
      return api.post("session", credentials).catch((signInError) => Promise.reject(signInError.status ? error : signInError));
    }
  }

  const signUp = async (credentials) => completeSignIn(await createAccount(credentials));
  showPage("sign-up", () => html`
    <h1>${_("Create an account")}</h1>
    <p>${_("Keep your results, download them, or erase them at any time. Staff cannot see them.")}</p>
    ${renderSaveNotice()}
    ${renderForm({ onSubmit: signUp, submitLabel: _("Create an account") }, html`
      ${renderUsername(`${_("A user name has 3 to 64 letters or numbers, and no spaces.")} ${_("It need not be your real name.")}`)}
      ${renderNewPassword("password", _("Password"))}
      <p class="hint">${_("Keep it safe. We have no email address for you, so you cannot reset a forgotten password yourself.")}</p>`)}
    <a class="button secondary" href="#/sign-in">${_("Sign in")}</a>`);
}

export const routes = { "sign-in": showSignIn, "sign-up": showSignUp };
