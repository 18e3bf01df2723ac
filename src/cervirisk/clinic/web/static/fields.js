// Form controls. Each `value` is the initial one: the control keeps the user's input across page updates.

import { html, nothing } from "./dom.js";
import { _ } from "./messages.js";

/** `min`, `max` and `isInteger` validate a number. `id` must be set if a page has two fields of one `name`. */
export function renderField(name, label, options = {}) {
  const { type = "text", value, hint, isRequired = true, id = `field-${name}`, autocomplete = "off" } = options;
  const { inputMode, maxLength, accept, min, max, isInteger, isVerbatim } = options;
  return html`<div class="field">
    <label for=${id}>${label}${isRequired ? nothing : html` <span class="muted">${_("(optional)")}</span>`}</label>
    ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
    <input id=${id} name=${name} type=${type} value=${value ?? nothing} ?required=${isRequired}
      aria-describedby=${hint ? `${id}-hint` : nothing} autocomplete=${autocomplete} inputmode=${inputMode ?? nothing}
      maxlength=${maxLength ?? nothing} accept=${accept ?? nothing}
      autocapitalize=${isVerbatim ? "none" : nothing} spellcheck=${isVerbatim ? "false" : nothing}
      data-min=${min ?? nothing} data-max=${max ?? nothing} ?data-integer=${isInteger} />
  </div>`;
}

export const renderPassword = (name, label) =>
  renderField(name, label, { type: "password", autocomplete: "current-password", isVerbatim: true });

export function renderNewPassword(name, label) {
  const hint = _("At least 12 characters. Three or four unrelated words work well.");
  const toggleVisibility = ({ target }) => (target.form.elements[name].type = target.checked ? "text" : "password");
  return html`${renderField(name, label, { type: "password", hint, autocomplete: "new-password", isVerbatim: true })}
    <label class="checkbox"><input type="checkbox" @change=${toggleVisibility} />${_("Show the password")}</label>`;
}

/** `choices` maps each value to its label. */
export const renderSelect = (name, label, choices, { value, isRequired = true, onChange } = {}) =>
  html`<label class="field"><span>${label}</span>
    <select name=${name} ?required=${isRequired} @change=${onChange}>
      ${isRequired ? html`<option value="">${_("Choose")}</option>` : nothing}
      ${Object.entries(choices).map(([key, text]) => html`<option value=${key} ?selected=${key === value}>${text}</option>`)}
    </select></label>`;

export const renderCheckbox = (name, label, isChecked = false) =>
  html`<label class="checkbox"><input type="checkbox" name=${name} ?checked=${isChecked} />${label}</label>`;

/**
 * Render one-tap `choices`, which maps each value to its label. They are radio buttons, or checkboxes if `value`
 * is an array. `onChange` receives the new value or array. `help` is shown under the legend.
 */
export function renderChoices(name, legend, choices, { value, help, onChange, isRequired = false, className = "" } = {}) {
  const isMultiple = Array.isArray(value);
  const reportChange = ({ currentTarget }) => {
    const checkedValues = [...currentTarget.querySelectorAll(":checked")].map((input) => input.value);
    onChange?.(isMultiple ? checkedValues : checkedValues[0]);
  };
  const renderChoice = ([key, label]) =>
    html`<label><input type=${isMultiple ? "checkbox" : "radio"} name=${name} value=${key} ?required=${isRequired}
      ?data-multiple=${isMultiple} ?checked=${isMultiple ? value.includes(key) : key === value} />${label}</label>`;
  return html`<fieldset class="question field"><legend>${legend}</legend>${help}
    <div class="options ${className}" @change=${reportChange}>${Object.entries(choices).map(renderChoice)}</div>
  </fieldset>`;
}
