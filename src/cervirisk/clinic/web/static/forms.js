// Reading, validating and submitting forms.

import { $, $$, html, nothing } from "./dom.js";
import { markUnsaved } from "./guards.js";
import { _, formatDate, getToday } from "./messages.js";

const MS_PER_YEAR = 365.25 * 24 * 3600 * 1000;
const AGE_TOLERANCE_YEARS = 2;

export const parseDecimal = (text) => Number(text.trim().replace(",", "."));

/** Return the translated validation error of `input`, or null. */
function getValidationError(input) {
  const { min, max, birthDate, invalid } = input.dataset;
  if (invalid) return invalid; // the page's own validation
  if (input.type === "date" && min && input.value && (input.value < min || input.value > max)) {
    return _("Choose a day from {min} to {max}.", { min: formatDate(min), max: formatDate(max) });
  }
  const isDateOutOfRange = input.type === "date" && input.value && (input.value > (max ?? getToday()) || input.value < "1901");
  if (input.validity.badInput || isDateOutOfRange) return _("The date must be after 1900, and not in the future.");
  if (input.validity.valueMissing || (input.required && !input.value.trim())) return _("Fill this in to continue.");
  if (!max || input.type === "date" || !input.value.trim()) return null;
  const value = parseDecimal(input.value);
  const requiresInteger = "integer" in input.dataset;
  const isInRange = value >= Number(min) && value <= Number(max);
  if (!isInRange || (requiresInteger && !Number.isInteger(value))) {
    return requiresInteger
      ? _("Enter a whole number from {min} to {max}.", { min, max })
      : _("Enter a number from {min} to {max}.", { min, max });
  }
  if (birthDate) {
    const actualAge = (new Date(getToday()) - new Date(birthDate)) / MS_PER_YEAR;
    if (Math.abs(actualAge - value) > AGE_TOLERANCE_YEARS) {
      return _("This does not match her date of birth, {born}.", { born: formatDate(birthDate) });
    }
  }
  const exceedsAge = input.dataset.age && value >= parseDecimal(input.dataset.age) + 1;
  return exceedsAge ? _("This cannot be more than your age.") : null;
}

function setFieldError(input, errorId, message) {
  const hintIds = (input.getAttribute("aria-describedby") ?? "").split(" ").filter((id) => id && !id.startsWith("field-error"));
  input.setAttribute("aria-describedby", [...hintIds, ...(message ? [errorId] : [])].join(" "));
  input.ariaInvalid = message ? "true" : null;
  const field = input.closest(".field");
  if (!message || $(".field-error", field)) return;
  field.append(Object.assign(document.createElement("span"), { id: errorId, className: "field-error", textContent: message }));
}

/** Mark every visible invalid field, focus the first, and return whether the form is valid. */
function validateForm(form) {
  for (const element of $$(".field-error", form)) element.remove();
  for (const [index, field] of $$(".field", form).entries()) {
    for (const input of $$("input, select, textarea", field)) {
      const isActive = !input.disabled && !input.closest("[hidden]");
      setFieldError(input, `field-error-${index}`, isActive && getValidationError(input));
    }
  }
  const firstInvalidInput = $("[aria-invalid]", form);
  for (const details of $$("details:has([aria-invalid])", form)) details.open = true;
  firstInvalidInput?.focus();
  return !firstInvalidInput;
}

/** Return the visible controls' values by name: a boolean for a checkbox, and an array for multiple choices. */
export function getValues(form) {
  const values = {};
  for (const input of $$("[name]", form).filter((control) => !control.closest("[hidden]"))) {
    const { name, type, value, checked } = input;
    if ("multiple" in input.dataset) values[name] = [...(values[name] ?? []), ...(checked ? [value] : [])];
    else if (type === "checkbox") values[name] = checked;
    else if (type !== "radio" || checked) values[name] = value;
  }
  return values;
}

/** Remove the error of the field that the user is correcting. The next submission validates it again. */
function clearFieldError({ target }) {
  const field = target.closest(".field");
  if (!field) return;
  $(".field-error", field)?.remove();
  for (const input of $$("[aria-invalid]", field)) setFieldError(input, null, null);
}

async function submitForm(event, onSubmit) {
  event.preventDefault();
  const form = event.currentTarget;
  if (form.ariaBusy || !validateForm(form)) return;
  const errorBox = $("[data-error]", form);
  errorBox.hidden = true;
  form.ariaBusy = "true";
  try {
    await onSubmit(getValues(form), form);
  } catch (error) {
    const details = (error.details ?? []).filter(({ problem }) => problem && problem !== error.message);
    errorBox.textContent = [error.message, ...details.map(({ field, problem }) => `${field}: ${problem}`)].join("\n");
    errorBox.hidden = false;
    errorBox.scrollIntoView({ block: "nearest" });
  } finally {
    form.ariaBusy = null;
  }
}

/**
 * Render `content` in a form that validates it, calls `onSubmit(values, form)` once at a time, and displays its error.
 * `buttons` replaces the submit button. With `isGuarded`, leaving the page after any input needs confirmation.
 */
export function renderForm(options, content) {
  const { onSubmit, submitLabel = _("Save"), buttonClass = "", buttons, className = "card", role, isGuarded } = options;
  const handleInput = (event) => {
    clearFieldError(event);
    if (isGuarded) markUnsaved();
  };
  return html`<form class=${className} role=${role ?? nothing} novalidate
    @submit=${(event) => submitForm(event, onSubmit)} @input=${handleInput}>
    ${content}
    <div class="alert" role="alert" data-error hidden></div>
    ${buttons ?? html`<button class="button ${buttonClass}">${submitLabel}</button>`}
  </form>`;
}
