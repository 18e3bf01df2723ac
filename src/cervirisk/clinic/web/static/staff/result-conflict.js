// The question that a positive and a negative result of one test on one day raise.

import { getKindLabel } from "../check/answers.js";
import { $, html, render } from "../dom.js";
import { blockDoubleTap } from "../guards.js";
import { _, formatDate } from "../messages.js";
import { listResultLabels } from "./result-labels.js";
import { joinDetails } from "./shared.js";

/** Return the user's `on_conflict` for the 409 `error`, or "" if they cancel. */
export function askAboutConflict(error, patientName) {
  const dialog = $("dialog", document);
  const describeResult = (entry) => joinDetails(getKindLabel(entry.kind), formatDate(entry.date), ...listResultLabels(entry), entry.by);
  render(html`<form method="dialog">
    <p id="question" class="lead"><strong><bdi>${patientName}</bdi></strong><br />${error.message}</p>
    ${error.details.map((entry) => html`<p class="note">${describeResult(entry)}</p>`)}
    <button class="button secondary" value="">${_("Cancel")}</button>
    <button class="button secondary" value="replace">${_("The new one: withdraw the other")}</button>
    <button class="button secondary" value="keep_both">${_("Both: they are two tests")}</button>
  </form>`, dialog);
  dialog.returnValue = "";
  dialog.showModal();
  blockDoubleTap(dialog);
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Return `save("ask")`. After a conflict, ask the user and return `save(choice)`, or rethrow if they cancel. */
export async function saveWithConflictQuestion(save, patientName) {
  try {
    return await save("ask");
  } catch (error) {
    const choice = error.code === "conflicting_result" && (await askAboutConflict(error, patientName));
    if (!choice) throw error;
    return save(choice);
  }
}
