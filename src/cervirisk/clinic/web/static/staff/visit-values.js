// The visit form's questions and tests, and their conversion to the API's assessment and results.

import { ALGORITHMS } from "/rules.js";
import { getKindLabel } from "../check/answers.js";
import { html, nothing } from "../dom.js";
import { renderChoices, renderSelect } from "../fields.js";
import { _, getToday, labels } from "../messages.js";
import { getProgramme } from "./offline-advice.js";
import { FIELD_LABELS } from "./shared.js";

const TEST_KINDS = ["hpv", "via", "cytology", "colposcopy", "biopsy", "dual_stain", "schiller"];
const VISUAL_KINDS = ["via", "colposcopy", "schiller"];
const YES_NO = { no: _("No"), yes: _("Yes") };
const YES_NO_UNKNOWN = { ...YES_NO, unknown: _("Not known") };
const NOT_DONE = { "": _("Not done") };

const parseYesNo = (value) => ({ yes: true, no: false })[value] ?? null;

/** Return her assessments that count, newest first, including those that are queued. */
export function listAssessments({ patient, entries }) {
  const queued = entries.filter(({ assessment }) => assessment).map(({ assessment, date }) => ({ ...assessment, date }));
  return [...queued.reverse(), ...(patient?.assessments ?? []).filter(({ withdrawn }) => !withdrawn)];
}

/** Return what carries over to a new assessment. Symptoms and pregnancy are transient, so they are asked again. */
export function getLastingAnswers(subject) {
  const assessments = listAssessments(subject);
  const getLatest = (name) => assessments.find((assessment) => assessment[name] != null)?.[name] ?? null;
  const answers = subject.entries.findLast(({ assessment }) => assessment)?.assessment.answers ?? subject.patient?.answers ?? {};
  return { answers, has_cervix: getLatest("has_cervix"), in_cancer_care: getLatest("in_cancer_care") };
}

export const hasAnswers = ({ hiv, has_symptoms, pregnant }) => Boolean(hiv || has_symptoms || pregnant);

/** With `wasPregnant`, any answer needs one on pregnancy too, since an assessment without it ends the pregnancy. */
export const renderQuestions = (values, { wasPregnant, hasRecordedHiv }) => html`<div class="card visit-group">
  ${hasRecordedHiv ? html`<p class="note">${_("Her record says that she is living with HIV. Choose No only if that is wrong.")}</p>` : nothing}
  ${renderChoices("hiv", _("Living with HIV"), YES_NO_UNKNOWN, { className: "in-line" })}
  ${renderChoices("has_symptoms", _("Unusual bleeding, discharge, pain or weight loss"), YES_NO, { className: "in-line" })}
  ${values.has_symptoms === "yes" ? renderChoices("symptoms", _("Which symptoms?"), labels.SYMPTOMS, { value: [], className: "single-column" }) : nothing}
  ${renderChoices("pregnant", _("Pregnant"), YES_NO_UNKNOWN, { className: "in-line", isRequired: wasPregnant && hasAnswers(values) })}
</div>`;

export function buildAssessment(values, subject, age) {
  const { answers } = getLastingAnswers(subject);
  const symptoms = values.symptoms?.length ? values.symptoms : ["other"];
  return {
    answers: { ...answers, age, hiv: parseYesNo(values.hiv) ?? answers.hiv ?? null },
    symptoms: values.has_symptoms === "yes" ? symptoms : [],
    pregnant: parseYesNo(values.pregnant),
  };
}

/** Return the tests that are shown without a tap: the one that is due, any that awaits its result, and VIA. */
export function listExpectedKinds({ patient, entries }, action) {
  const results = [...(patient?.results ?? []), ...entries.flatMap((entry) => entry.results ?? [])];
  const awaitedKinds = action === "get_result" ? results.filter(({ result }) => result === "pending").map(({ kind }) => kind) : [];
  const dueKind = action === "genotyping" ? "hpv" : (action ?? ALGORITHMS.get(getProgramme().algorithm)?.first_test);
  return [...new Set([dueKind, ...awaitedKinds, "via"])].filter((kind) => TEST_KINDS.includes(kind));
}

function renderTest(kind, values) {
  const choices = {
    negative: labels.RESULT_VALUES.negative,
    positive: labels.RESULT_VALUES.positive,
    ...(kind === "via" ? labels.GRADES.via : {}),
    ...(VISUAL_KINDS.includes(kind) ? {} : { pending: _("Sample taken") }),
    inadequate: _("Unclear"),
    ...NOT_DONE,
  };
  const isPositive = values[kind] === "positive";
  const grades = kind !== "via" && labels.GRADES[kind];
  return html`${renderChoices(kind, getKindLabel(kind), choices, { value: "" })}
    ${isPositive && kind === "hpv" ? renderChoices("types", FIELD_LABELS.types, labels.HPV_TYPES, { value: [], className: "hpv-types" }) : nothing}
    ${isPositive && grades ? renderSelect(`${kind}_grade`, FIELD_LABELS.grade, { "": _("Not recorded"), ...grades }, { isRequired: false }) : nothing}`;
}

export function renderTests(values, expectedKinds) {
  const otherKinds = TEST_KINDS.filter((kind) => !expectedKinds.includes(kind));
  return html`<div class="card visit-group">
    ${expectedKinds.map((kind) => renderTest(kind, values))}
    <details class="inline-details"><summary>${_("Other tests")}</summary>${otherKinds.map((kind) => renderTest(kind, values))}</details>
  </div>`;
}

/** Render the choices of an examination or a treatment. They are expanded if it `isDue` or has been chosen. */
export function renderProcedure(kind, values, isDue) {
  const [field, choices] = kind === "treatment" ? ["method", labels.TREATMENT_METHODS] : ["finding", labels.EXAMINATION_FINDINGS];
  return html`<details class="card visit-group" ?open=${isDue || Boolean(values[kind])}><summary>${getKindLabel(kind)}</summary>
    ${renderChoices(kind, FIELD_LABELS[field], { ...choices, ...NOT_DONE }, { value: "", className: "single-column" })}</details>`;
}

function buildTestResult(kind, values) {
  const choice = values[kind];
  if (choice in labels.GRADES.via) return { result: "positive", grade: choice };
  if (choice !== "positive") return { result: choice };
  return { result: choice, grade: values[`${kind}_grade`] || null, types: (kind === "hpv" && values.types) || [] };
}

/** Return today's results in the order of care. */
export function buildResults(values) {
  const results = [
    ...(values.examination ? [{ kind: "examination", finding: values.examination }] : []),
    ...TEST_KINDS.filter((kind) => values[kind]).map((kind) => ({ kind, ...buildTestResult(kind, values) })),
    ...(values.treatment ? [{ kind: "treatment", method: values.treatment }] : []),
  ];
  return results.map((result) => ({ ...result, date: getToday(), in_clinic_time: true }));
}
