// A woman's identifying details: their inputs, their display, and their comparison with a registered patient's.

import { api } from "../api.js";
import { renderButton, renderTag } from "../components.js";
import { html, nothing, render } from "../dom.js";
import { renderCheckbox, renderChoices, renderField } from "../fields.js";
import { renderForm } from "../forms.js";
import { blockDoubleTap } from "../guards.js";
import { _, formatShortDate, getDatePrecision } from "../messages.js";
import { FIELD_LABELS } from "./shared.js";

const TYPING_PAUSE_MS = 400;
const MIN_NAME_LENGTH = 2;
const OPTIONAL_TEXT = { isRequired: false, maxLength: 200 };

export const CLOSED_REASONS = {
  moved: _("Moved away"),
  transferred: _("Transferred to another clinic"),
  declined: _("Declined"),
  died: _("Died"),
};

export const renderClosedTag = ({ closed, closed_reason }) =>
  closed ? renderTag(CLOSED_REASONS[closed_reason] ?? _("Off the lists")) : nothing;

export const listPhones = ({ phone, phone_note, other_phones = [] }) => [...(phone ? [{ number: phone, note: phone_note }] : []), ...other_phones];

export const formatPhone = ({ number, note }) => (note ? `${number} (${note})` : number);

function formatBirthDate({ birth_date, birth_date_estimated }) {
  if (!birth_date) return "";
  return birth_date_estimated ? _("about {date}", { date: formatShortDate(birth_date) }) : formatShortDate(birth_date);
}

/** Return one line that tells namesakes apart. Each part is isolated, since it may be in a right-to-left script. */
export function describePatient(patient) {
  const { age, birth_date, number, address } = patient;
  const birth = birth_date && _("born {date}", { date: formatBirthDate(patient) });
  const parts = [age && _("Age {age}", { age }), birth, number, address, ...listPhones(patient).map(formatPhone)];
  return parts.filter(Boolean).map((part, index) => html`${index ? " · " : nothing}<bdi>${part}</bdi>`);
}

/** Render the inputs of a patient's details. `readDetails` converts their values. */
export function renderDetailFields(details = {}, { hasName = true } = {}) {
  const { name, birth_date, birth_date_estimated, number, phone, phone_note, other_phones = [], address } = details;
  const isExact = getDatePrecision(birth_date) === "day";
  const renderOtherPhone = (other, index) => [
    renderField(`other_phone_${index}`, _("Another phone"), { ...OPTIONAL_TEXT, type: "tel", value: other.number }),
    renderField(`other_phone_note_${index}`, _("Whose phone is that?"), { ...OPTIONAL_TEXT, value: other.note }),
  ];
  return html`
    ${hasName ? renderField("name", FIELD_LABELS.name, { value: name, maxLength: 200 }) : nothing}
    ${renderField("birth_date", FIELD_LABELS.birth_date, { value: isExact ? birth_date : null, type: "date", isRequired: false })}
    <details class="inline-details" ?open=${birth_date_estimated || (birth_date && !isExact)}>
      <summary>${_("She does not know the exact date")}</summary>
      ${renderField("birth_year", _("Year of birth"), { value: isExact ? null : birth_date, isRequired: false, inputMode: "numeric", maxLength: 7 })}
      ${renderCheckbox("birth_date_estimated", FIELD_LABELS.birth_date_estimated, birth_date_estimated)}
    </details>
    ${renderField("number", FIELD_LABELS.number, { ...OPTIONAL_TEXT, value: number })}
    ${renderField("address", FIELD_LABELS.address, { ...OPTIONAL_TEXT, value: address })}
    ${renderField("phone", FIELD_LABELS.phone, { ...OPTIONAL_TEXT, type: "tel", value: phone })}
    <details class="inline-details" ?open=${phone_note || other_phones.length}>
      <summary>${_("Whose phone it is, and other phones")}</summary>
      ${renderField("phone_note", FIELD_LABELS.phone_note, { ...OPTIONAL_TEXT, value: phone_note })}
      ${[...other_phones, {}].map(renderOtherPhone)}
    </details>`;
}

/** Return the API's fields for the `values` of `renderDetailFields`. */
export function readDetails(values) {
  const getText = (name) => (values[name] ?? "").trim();
  const other_phones = [];
  for (let index = 0; `other_phone_${index}` in values; index++) {
    const number = getText(`other_phone_${index}`);
    if (number) other_phones.push({ number, note: getText(`other_phone_note_${index}`) });
  }
  return {
    ...Object.fromEntries(["name", "number", "address", "phone", "phone_note"].map((name) => [name, getText(name)])),
    birth_date: values.birth_date || getText("birth_year") || null,
    birth_date_estimated: values.birth_date_estimated === true,
    other_phones,
  };
}

/** The inverse of `readDetails`. */
export function buildDetailValues({ birth_date, other_phones = [], ...details } = {}) {
  const phoneEntries = other_phones.flatMap(({ number, note }, index) => [[`other_phone_${index}`, number], [`other_phone_note_${index}`, note]]);
  return { ...details, [getDatePrecision(birth_date) === "day" ? "birth_date" : "birth_year"]: birth_date, ...Object.fromEntries(phoneEntries) };
}

const COMPARED_FIELDS = [
  [FIELD_LABELS.name, ({ name }) => name],
  [FIELD_LABELS.birth_date, formatBirthDate],
  [_("Age"), ({ age }) => age && String(age)],
  [FIELD_LABELS.number, ({ number }) => number],
  [FIELD_LABELS.phone, (details) => listPhones(details).map(formatPhone).join(",\n")],
  [FIELD_LABELS.address, ({ address }) => address],
];

/** Return the `{label, value}` rows of the details that are not blank. */
export const buildDetailRows = (details) =>
  COMPARED_FIELDS.map(([label, formatValue]) => ({ label, value: formatValue(details) })).filter(({ value }) => value);

/** Render two women's details side by side, and mark the values that differ. */
export function renderComparison(left, right, { leftHeading = _("Just typed"), rightHeading = _("In the register") } = {}) {
  const isBirthCompatible = left.birth_date?.startsWith(right.birth_date) || right.birth_date?.startsWith(left.birth_date);
  const hasLastContact = !left.id || left.last_contact; // a chart has none
  function renderRow([label, formatValue], isCompared = true) {
    const values = [left, right].map(formatValue);
    if (!values.some(Boolean)) return nothing;
    const isDifferent = isCompared && values.every(Boolean) && values[0].toLowerCase() !== values[1].toLowerCase();
    return html`<tr class=${isDifferent ? "different" : nothing}>
      <th scope="row">${label}${isDifferent ? html`<span class="line">${_("differs")}</span>` : nothing}</th>
      ${values.map((value) => html`<td><bdi>${value || "–"}</bdi></td>`)}</tr>`;
  }
  return html`<table class="comparison">
    <thead><tr><td></td><th scope="col">${leftHeading}</th><th scope="col">${rightHeading}</th></tr></thead>
    <tbody>${COMPARED_FIELDS.map((field) => renderRow(field, field[1] !== formatBirthDate || !isBirthCompatible))}
      ${renderRow([_("Last seen"), ({ last_contact }) => hasLastContact && last_contact && formatShortDate(last_contact)], false)}
      ${renderRow([_("Off the lists"), ({ closed, closed_reason }) => closed && (CLOSED_REASONS[closed_reason] ?? _("Yes"))], false)}
    </tbody></table>`;
}

/** Render each of `candidates` beside `typed`, with a button that calls `onSelect(candidate)`. */
export const renderCandidates = (typed, candidates, onSelect) =>
  candidates.map((candidate) => html`<div class="candidate">${renderComparison(typed, candidate)}
    ${renderButton(_("This is her"), () => onSelect(candidate), { className: "button" })}</div>`);

/** Ask which value of each difference is right. Resolve to the fields whose typed value is, or to null if cancelled. */
function askAboutDifferences(differences) {
  const { promise, resolve } = Promise.withResolvers();
  const dialog = Object.assign(document.createElement("dialog"), { ariaLabel: _("Some details differ from her record.") });
  function renderDifference({ field, current, typed }) {
    const formatValue = field === "birth_date" ? formatShortDate : String;
    const choices = {
      current: html`<span><bdi>${formatValue(current)}</bdi><span class="hint line">${_("In the register")}</span></span>`,
      typed: html`<span><bdi>${formatValue(typed)}</bdi><span class="hint line">${_("Just typed")}</span></span>`,
    };
    const help = field === "phone" ? html`<p class="hint">${_("Both are kept. Which should be tried first?")}</p>` : nothing;
    return renderChoices(field, FIELD_LABELS[field], choices, { help, isRequired: true, className: "single-column" });
  }
  function acceptChoices(values) {
    resolve(Object.keys(values).filter((field) => values[field] === "typed"));
    dialog.close();
  }
  dialog.onclose = () => {
    resolve(null);
    dialog.remove();
  };
  render(html`<h2>${_("Which is right?")}</h2>
    ${renderForm({ onSubmit: acceptChoices, className: "" }, differences.map(renderDifference))}
    ${renderButton(_("Cancel"), () => dialog.close())}`, dialog);
  document.body.append(dialog);
  dialog.showModal();
  blockDoubleTap(dialog);
  return promise;
}

/** Add `typed` to a patient's record, asking about what differs. Return her chart; cancelling throws an AbortError. */
export async function confirmIdentity(patientId, typed) {
  const path = `patients/${patientId}/details`;
  try {
    return await api.post(path, { typed });
  } catch (error) {
    if (error.code !== "details_differ") throw error;
    const accept = await askAboutDifferences(error.details);
    if (!accept) throw new DOMException("The dialog was cancelled.", "AbortError");
    return api.post(path, { typed, accept });
  }
}

/** Return a function that looks up typed details once typing pauses, and passes the candidates to `onMatches`. */
export function createDuplicateWatcher(onMatches) {
  let timer;
  return (typed) => {
    clearTimeout(timer);
    const ownTimer = (timer = setTimeout(async () => {
      // A failure, such as being offline or a half-typed date, shows nothing: saving checks again.
      const response = typed.name.length < MIN_NAME_LENGTH ? null : await api.post("patients/matches", typed).catch(() => null);
      if (timer === ownTimer) onMatches(response?.items ?? []);
    }, TYPING_PAUSE_MS));
  };
}
