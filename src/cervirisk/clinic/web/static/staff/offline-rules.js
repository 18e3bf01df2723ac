// Passes a chart and unsent entries to the rules that the server generates. It needs no DOM.

import * as rules from "/rules.js";
import { formatIsoDate, getAttribute, Keywords, parseDate, parseDateTime } from "./python-runtime.js";

const createInstance = (cls, fields) => cls(new Keywords(fields));

function createAssessment({ answers, date, recorded, entry_order, is_imported, ...fields }) {
  const knownAnswers = Object.entries(answers).filter(([, value]) => value !== null);
  return createInstance(rules.Assessment, {
    ...fields,
    answers: new Map(knownAnswers.map(([name, value]) => [name, Number(value)])),
    date: parseDate(date),
    recorded: parseDateTime(recorded),
    order: entry_order,
    origin: is_imported ? "import" : null,
  });
}

const createResult = ({ date, recorded, ...fields }) =>
  createInstance(rules.ResultEntry, {
    ...fields,
    date: date ? getAttribute(rules.PartialDate, "parse")(date) : null,
    recorded: parseDateTime(recorded),
  });

function createPatient(chart, entries) {
  const assessments = (chart.assessments ?? []).map(createAssessment).reverse();
  const results = (chart.results ?? []).map(createResult);
  const getOrder = (entry) => getAttribute(entry, "entry_order");
  results.sort((left, right) => getOrder(left) - getOrder(right));
  let order = Math.max(0, ...[...assessments, ...results].map(getOrder));
  for (const { date, assessment, results: newResults = [] } of entries) {
    if (assessment) {
      assessments.push(createAssessment({ ...assessment, date, recorded: date, entry_order: ++order }));
      results.push(...(assessment.history ?? []).map((test) => createResult({ ...test, recorded: date, order, reported: true })));
    }
    results.push(...newResults.map((result) => createResult({ ...result, recorded: date, order: ++order })));
  }
  const details = createInstance(rules.PatientDetails, { birth_date: chart.birth_date ?? null });
  return createInstance(rules.Patient, { details, assessments, results });
}

function formatStepDates(step) {
  const dates = ["due", "since", "treat_by"].map((name) => [name, step[name] && formatIsoDate(step[name])]);
  return { ...step, ...Object.fromEntries(dates) };
}

/**
 * Return the advice on the ISO date `today`, for the API's `chart` followed by `entries`, which are
 * `{date, assessment, results}` with the API's forms. An unregistered woman's `chart` has at most a `birth_date`.
 * `referral` is a step that needs a clinician besides her symptoms. `stepIfHiv` is set if her HIV status is unknown.
 */
export function computeAdvice(chart, entries, today, programme) {
  const history = rules.buildPatientHistory(createPatient(chart, entries), parseDate(today));
  const { step, referral, step_if_hiv } = rules.computeAdvisedSteps(history, parseDate(today), createInstance(rules.Programme, programme));
  return {
    step: formatStepDates(step),
    referral: referral && formatStepDates(referral),
    stepIfHiv: step_if_hiv && formatStepDates(step_if_hiv),
    isPregnant: history.pregnant,
  };
}
