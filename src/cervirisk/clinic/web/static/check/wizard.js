// The multi-step form of a check, at #/check/STEP.

import { confirmDiscard, renderButton } from "../components.js";
import { html, navigateTo, redirectTo, showPage } from "../dom.js";
import { renderForm } from "../forms.js";
import { markUnsaved } from "../guards.js";
import { _ } from "../messages.js";
import { state } from "../session.js";
import { renderListenButton } from "../speech.js";
import { QUESTIONNAIRE_STEPS } from "./steps.js";

/**
 * Start a check that is prefilled with `values`, and call `onFinish(values, draft)` after its last step.
 * `note` is shown on every step.
 */
export function startCheck({ values, onFinish, note = null, cancelPath = "" }) {
  state.healthData = { draft: { values, onFinish, steps: QUESTIONNAIRE_STEPS, note, cancelPath, maxStep: 1, isModified: false } };
  redirectTo("check/1");
}

export function showStep(requestedStep) {
  const { draft } = state.healthData;
  if (!draft) return redirectTo("");
  const { values, steps } = draft;
  const step = Math.min(Math.max(Math.trunc(requestedStep) || 1, 1), draft.maxStep);
  const isLastStep = step === steps.length;
  const { title, render: renderQuestions } = steps[step - 1];
  // A later step is reachable only through this one, so that edited answers are validated again.
  const markModified = () => {
    Object.assign(draft, { isModified: true, maxStep: step });
    markUnsaved(["check"]);
  };

  function submitStep() {
    if (isLastStep) return draft.onFinish(values, draft);
    draft.maxStep = Math.max(draft.maxStep, step + 1);
    navigateTo(`check/${step + 1}`);
  }

  async function cancelCheck() {
    if (draft.isModified && !(await confirmDiscard())) return;
    state.healthData = {};
    redirectTo(draft.cancelPath);
  }

  const renderButtons = () => html`
    <div class="button-row step-buttons">
      ${renderButton(_("Back"), () => (step > 1 ? redirectTo(`check/${step - 1}`) : cancelCheck()))}
      <button class="button">${isLastStep ? _("See result") : _("Next")}</button>
    </div>
    ${renderButton(_("Cancel"), cancelCheck, { className: "link centred" })}`;
  const resetPage = () => {
    markModified();
    showStep(step);
  };
  const form = { values, updatePage: () => draft.updatePage(), resetPage };
  draft.updatePage = showPage("check", () => html`
    <p class="eyebrow">${_("Step {n} of {total}", { n: step, total: steps.length })}${values.name && html` · <bdi>${values.name}</bdi>`}</p>
    <progress max=${steps.length} value=${step} aria-hidden="true"></progress>
    ${draft.note && html`<p class="note">${draft.note}</p>`}
    <h1>${title}</h1>
    ${renderListenButton()}
    <div @input=${markModified}>
      ${renderForm({ onSubmit: submitStep, buttons: renderButtons(), className: "" }, renderQuestions(form))}
    </div>`);
}
