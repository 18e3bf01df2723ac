// The part of a form that asks who an unregistered woman is, and warns of a duplicate as her name is typed.

import { renderButton } from "../components.js";
import { $, html, nothing, render } from "../dom.js";
import { renderField } from "../fields.js";
import { getValues, parseDecimal } from "../forms.js";
import { _, getToday, items } from "../messages.js";
import { confirmIdentity, createDuplicateWatcher, readDetails, renderCandidates, renderDetailFields } from "./identity.js";
import { FIELD_LABELS } from "./shared.js";

const DUPLICATE_CODES = ["likely_duplicate", "number_in_use"];

function computeAge(birthDate) {
  const today = getToday();
  const yearDifference = Number(today.slice(0, 4)) - Number(birthDate.slice(0, 4));
  return today.slice(4) < birthDate.slice(4) ? yearDifference - 1 : yearDifference;
}

export const renderAgeField = (value) => renderField("age", _("Age"), { value, inputMode: "numeric", min: items.age.low, max: items.age.high });

export const renderNameAndAge = ({ name, age } = {}) =>
  html`<div class="name-and-age">${renderField("name", FIELD_LABELS.name, { value: name, maxLength: 200 })}${renderAgeField(age)}</div>`;

/** Return the typed details, with `age` as a number, or null until it is in range. */
export function readPerson(values) {
  const age = parseDecimal(values.age ?? "");
  return { ...readDetails(values), age: age >= items.age.low && age <= items.age.high ? age : null };
}

/** `initial` has her details and `age`. `onIdentified` receives her chart after "This is her". */
export function createIdentitySection(initial, onIdentified) {
  const warning = Object.assign(document.createElement("div"), { ariaLive: "polite", tabIndex: -1 });
  const dismissedIds = new Set();
  let candidates = [];
  let rejection = null;

  const getForm = () => warning.closest("form");
  const hasNewCandidate = () => candidates.some(({ id }) => !dismissedIds.has(id));

  async function selectCandidate({ id }) {
    onIdentified(await confirmIdentity(id, readDetails(getValues(getForm()))));
  }

  function dismissCandidates() {
    for (const { id } of candidates) dismissedIds.add(id);
    const wasSaving = Boolean(rejection);
    showCandidates(candidates);
    if (wasSaving) getForm().requestSubmit();
  }

  function showCandidates(newCandidates, newRejection = null) {
    if (!warning.isConnected) return;
    [candidates, rejection] = [newCandidates, newRejection];
    render(rejection || hasNewCandidate() ? html`<section class="card warning" data-duplicates>
      <h2>${rejection?.message ?? _("She may already be registered.")}</h2>
      ${renderCandidates(readPerson(getValues(getForm())), candidates, selectCandidate)}
      ${rejection?.code === "number_in_use" ? nothing : renderButton(_("She is a new patient"), dismissCandidates)}
    </section>` : nothing, warning);
  }

  const watchDetails = createDuplicateWatcher((matches) => showCandidates(matches));

  function handleInput({ target }) {
    const { birth_date } = readDetails(getValues(target.form));
    if (target.name.startsWith("birth_") && /^(19|20)\d\d/.test(birth_date)) target.form.elements.age.value = computeAge(birth_date);
    watchDetails(readPerson(getValues(target.form)));
  }

  return {
    template: html`<div class="card" @input=${handleInput}>
      ${renderNameAndAge(initial)}
      ${warning}
      <details class="inline-details" ?open=${Boolean(initial.name)}><summary>${_("Phone, record number and date of birth")}</summary>
        ${renderDetailFields(initial, { hasName: false })}</details>
    </div>`,
    findCandidates: () => warning.isConnected && watchDetails(readPerson(getValues(getForm()))),
    /** Return the fields of an assessment that register her. */
    readFields: (values) => ({ patient: readDetails(values), not_a_duplicate: dismissedIds.size > 0 && !hasNewCandidate() }),
    /** Show the candidates of a save that was rejected as a duplicate, and throw any other error again. */
    handleError(error) {
      if (!DUPLICATE_CODES.includes(error.code)) throw error;
      showCandidates(error.details, error);
      warning.focus();
      $("[data-duplicates]")?.scrollIntoView();
    },
  };
}
