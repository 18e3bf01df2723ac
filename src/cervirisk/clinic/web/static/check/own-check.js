// A woman's own check: starting it, its unsaved result, and saving it to her account.

import { api } from "../api.js";
import { renderButton } from "../components.js";
import { html, navigateTo, redirectTo, showError } from "../dom.js";
import { markUnsaved } from "../guards.js";
import { _ } from "../messages.js";
import { showResult } from "../result.js";
import { isStaff, state } from "../session.js";
import { buildCheck, buildFormValues } from "./answers.js";
import { startCheck } from "./wizard.js";

const RESULT_ROUTE_NAMES = ["check", "result", "keep"];
const SAVE_ROUTE_NAMES = [...RESULT_ROUTE_NAMES, "sign-up", "sign-in"];

const getRetainingRouteNames = () => (state.healthData.ownResult?.isSaveRequested ? SAVE_ROUTE_NAMES : RESULT_ROUTE_NAMES);

/** Discard the check in memory once the user leaves its routes, since the next user of the device may differ. */
export function discardAbandonedCheck(routeName) {
  if (getRetainingRouteNames().includes(routeName)) return;
  delete state.healthData.draft;
  delete state.healthData.ownResult;
}

/** A retry with the same `check` and `attempt` reuses the idempotency key. */
async function saveCheck(check, attempt) {
  const json = JSON.stringify(check);
  if (attempt.submittedJson !== json) Object.assign(attempt, { submittedJson: json, idempotencyKey: crypto.randomUUID() });
  const assessment = await api.post("assessments", check, { idempotencyKey: attempt.idempotencyKey });
  state.healthData = {};
  navigateTo(`history/${assessment.id}`, _("Saved."));
}

async function finishCheck(values, draft) {
  const check = buildCheck(values);
  if (state.user) return saveCheck({ ...check, replaces_history: true }, draft);
  state.healthData.ownResult = { check, advice: await api.post("risk", check) };
  navigateTo("result");
}

async function startOwnCheck() {
  if (isStaff()) return redirectTo("assess");
  const latestAssessment = state.user ? (await api.get("assessments", { limit: 1 })).items[0] : null;
  // Her age, symptoms and pregnancy change, so they are asked again.
  const { answers, history, has_cervix, in_cancer_care } = latestAssessment ?? {};
  startCheck({
    values: buildFormValues({ answers: { ...answers, age: null }, history, has_cervix, in_cancer_care }),
    note: latestAssessment && _("Your last answers are filled in. Change any that are different now."),
    onFinish: finishCheck,
  });
}

function showUnsavedResult() {
  const { ownResult } = state.healthData;
  if (!ownResult) return redirectTo("");
  ownResult.isSaveRequested = false;
  markUnsaved(RESULT_ROUTE_NAMES);
  showResult({ ...ownResult.check, ...ownResult.advice }, html`
    <p>${state.user ? _("This result is not saved yet.") : _("Nothing has been stored. With an account you can keep this result.")}</p>
    <div class="button-row">
      ${renderButton(_("Keep it"), keepResult)}${renderButton(_("Finish"), () => redirectTo(""), { className: "button" })}
    </div>`);
}

/** Save the unsaved result, after sign-up or sign-in if needed. After a failure it stays on screen for a retry. */
async function keepResult() {
  const { ownResult } = state.healthData;
  if (!ownResult) return redirectTo("");
  if (!state.user) {
    ownResult.isSaveRequested = true;
    markUnsaved(SAVE_ROUTE_NAMES);
    return navigateTo("sign-up");
  }
  try {
    await saveCheck(ownResult.check, ownResult);
  } catch (error) {
    history.replaceState(null, "", "#/result");
    showUnsavedResult();
    showError(error);
  }
}

export const routes = {
  start: startOwnCheck,
  result: showUnsavedResult,
  keep: () => (state.user ? keepResult() : redirectTo("result")),
};
