// Conversion between a check as the API represents it, the form's values, and rows for display.

import { parseDecimal } from "../forms.js";
import { _, formatNumber, formatShortDate, formatYesNo, items, labels } from "../messages.js";
import { formatDateInput, parsePartialDate } from "./partial-date.js";

/** The entry for "something was abnormal, and I do not know which test". */
export const UNKNOWN_POSITIVE = { kind: "unknown", result: "positive" };

const parseYesNo = (value) => ({ yes: true, no: false })[value] ?? null;
const negateAnswer = (answer) => (answer == null ? null : !answer);

/** Return the form's values for `check`: "yes", "no" or a number as text by name, with `symptoms` and `history`. */
export function buildFormValues({ answers = {}, symptoms = [], history = [], pregnant, has_cervix, in_cancer_care }) {
  const buildEntryValues = ({ date, result, ...entry }) => ({ ...entry, result: result ?? "unknown", dateText: date ? formatDateInput(date) : "" });
  const values = { symptoms, history: history.map(buildEntryValues) };
  if (history.some(({ result }) => result === "positive")) values.ever_abnormal = "yes";
  for (const [name, answer] of Object.entries({ ...answers, pregnant, hysterectomy: negateAnswer(has_cervix), in_cancer_care })) {
    if (answer == null) continue;
    if (items[name] && items[name].kind !== "yes_no") values[name] = String(answer);
    else values[name] = answer ? "yes" : "no";
  }
  return values;
}

/** Return the API's entry for the form's, without the details that its kind and result cannot have. */
export function buildHistoryEntry({ kind, result, grade, types = [], method, remark = "", dateText = "", isDateUnknown }) {
  const date = isDateUnknown ? null : parsePartialDate(dateText);
  if (kind === "treatment") return { kind, date, remark, method: labels.TREATMENT_METHODS[method] ? method : null };
  const isPositive = result === "positive";
  return {
    kind,
    date,
    remark,
    result,
    grade: isPositive && labels.GRADES[kind]?.[grade] ? grade : null,
    types: isPositive && kind === "hpv" ? types.filter((type) => type !== "unknown") : [],
  };
}

/** Return the check for the form's `values`, without the answers that skip logic hides. */
export function buildCheck(values) {
  const answers = {};
  for (const [name, { kind, wording, asked_if }] of Object.entries(items)) {
    if (!wording || (asked_if && values[asked_if] !== "yes")) continue;
    if (kind === "yes_no") answers[name] = parseYesNo(values[name]);
    else answers[name] = /\d/.test(values[name] ?? "") ? parseDecimal(values[name]) : null;
  }
  if (values.age === "unsure") answers.age = Number(values.approximate_age);
  const history = values.history.map(buildHistoryEntry);
  if (values.ever_abnormal === "yes" && !history.some(({ result }) => result === "positive")) history.push({ ...UNKNOWN_POSITIVE, date: null });
  return {
    answers,
    symptoms: values.symptoms.filter((name) => name !== "unsure"),
    pregnant: parseYesNo(values.pregnant),
    has_cervix: negateAnswer(parseYesNo(values.hysterectomy)),
    in_cancer_care: parseYesNo(values.in_cancer_care),
    history,
  };
}

export const getKindLabel = (kind) => (kind === "examination" ? _("Examination by a clinician") : labels.RESULT_KINDS[kind]);

export const describeEntry = ({ kind, date, result }) =>
  [getKindLabel(kind), date && formatShortDate(date), labels.RESULT_VALUES[result]].filter(Boolean).join(" · ");

/** Return the symptoms, answers and history of a check as { label, value } rows. */
export function buildAnswerRows({ answers = {}, symptoms = [], history = [], pregnant, has_cervix, in_cancer_care }) {
  const positiveLabels = [
    ...symptoms.map((name) => labels.SYMPTOMS[name]),
    pregnant && _("Pregnant"),
    has_cervix === false && _("No cervix"),
    in_cancer_care && _("In cancer care"),
  ];
  const formatAnswer = (name, value) => (items[name].kind === "yes_no" ? formatYesNo(value) : formatNumber(value));
  return [
    ...positiveLabels.filter(Boolean).map((label) => ({ label, value: _("Yes") })),
    ...Object.entries(answers)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => ({ label: items[name].label, value: formatAnswer(name, value) })),
    ...history.map(({ kind, date, result }) => ({
      label: `${getKindLabel(kind)}, ${formatShortDate(date)}`,
      value: labels.RESULT_VALUES[result],
    })),
  ];
}
