// The controls of the questionnaire. `form` is { values, updatePage, resetPage }, and each control writes `form.values`.

import { html, nothing } from "../dom.js";
import { renderChoices } from "../fields.js";
import { renderTerms } from "../glossary.js";
import { _, items } from "../messages.js";

export const UNKNOWN_LABEL = _("I do not know");
const SKIP_CHOICES = { unsure: UNKNOWN_LABEL, skipped: _("Prefer not to say") };
const APPROXIMATE_AGES = [20, 25, 30, 35, 40, 50, 60, 70];

function setValue({ values, updatePage }, name, value) {
  values[name] = value;
  updatePage();
}

export function renderYesNo(form, name, wording, { terms, onChange } = {}) {
  const storeAnswer = (value) => {
    onChange?.(value);
    setValue(form, name, value);
  };
  const choices = { yes: _("Yes"), no: _("No"), ...SKIP_CHOICES };
  return renderChoices(name, wording, choices, { value: form.values[name], help: renderTerms(terms), onChange: storeAnswer });
}

function renderNumber(form, name, { hint, skipChoices = SKIP_CHOICES } = {}) {
  const { wording, kind, low, high, asked_if, within_age } = items[name];
  const { values } = form;
  const isAge = name === "age";
  const isSkipped = Object.hasOwn(skipChoices, values[name]);
  const renderSkipChoice = ([key, label]) =>
    html`<label class="checkbox"><input type="checkbox" name="${name}-${key}" .checked=${values[name] === key}
      aria-describedby="label-${name}" @change=${({ target }) => setValue(form, name, target.checked ? key : "")} />${label}</label>`;
  return html`<div class="question field ${asked_if ? "follow-up" : ""}">
    <label for="question-${name}" id="label-${name}">${wording}</label>
    ${hint && html`<p class="hint" id="hint-${name}">${hint}</p>`}
    <div class="numeric-input">
      <input id="question-${name}" name=${name} inputmode=${kind === "count" || !asked_if ? "numeric" : "decimal"} autocomplete="off"
        aria-describedby=${hint ? `hint-${name}` : nothing} .value=${isSkipped ? "" : (values[name] ?? "")} ?disabled=${isSkipped}
        ?required=${isAge} data-min=${low} data-max=${high} ?data-integer=${kind === "count"}
        data-age=${(within_age && values.age !== "unsure" && values.age) || nothing} data-birth-date=${(isAge && values.birth_date) || nothing}
        @input=${({ target }) => setValue(form, name, target.value)} />
      <div>${Object.entries(skipChoices).map(renderSkipChoice)}</div>
    </div>
  </div>`;
}

/** The rules need an age, so "I do not know" leads to a choice of approximate ages. */
export function renderAge(form) {
  const { age, approximate_age, birth_date } = form.values;
  const choices = Object.fromEntries(APPROXIMATE_AGES.map((years) => [years, _("About {age}", { age: years })]));
  return [
    renderNumber(form, "age", { skipChoices: birth_date ? {} : { unsure: UNKNOWN_LABEL } }),
    age === "unsure"
      ? renderChoices("approximate_age", _("Which age is closest? A guess is fine."), choices, {
          value: approximate_age,
          isRequired: true,
          onChange: (value) => setValue(form, "approximate_age", value),
        })
      : nothing,
  ];
}

/** Render the questionnaire's item `name`, with its follow-up questions if the answer is yes. */
export function renderQuestion(form, name, options) {
  if (items[name].kind !== "yes_no") return renderNumber(form, name, options);
  const isFollowUp = (key) => items[key].asked_if === name && form.values[name] === "yes";
  const followUps = Object.keys(items).filter(isFollowUp).map((key) => renderQuestion(form, key));
  return [renderYesNo(form, name, items[name].wording, options), followUps];
}
