// The one screen of a visit: who she is, her answers, today's tests and any treatment.

import { renderBackLink } from "../components.js";
import { $, html, navigateTo, nothing, showPage } from "../dom.js";
import { getValues, renderForm } from "../forms.js";
import { _, getToday } from "../messages.js";
import { offlineCredentials } from "../outbox.js";
import { describePatient } from "./identity.js";
import { computeSubjectAdvice, renderComputedAdvice } from "./offline-advice.js";
import { saveEntry } from "./offline-entries.js";
import { getSubjectName, getSubjectPath, loadSubject } from "./offline-tickets.js";
import { formatTicket } from "./queued.js";
import { saveWithConflictQuestion } from "./result-conflict.js";
import { createIdentitySection, readPerson, renderNameAndAge } from "./visit-identity.js";
import { buildAssessment, buildResults, getLastingAnswers, hasAnswers, listExpectedKinds, renderProcedure, renderQuestions, renderTests } from "./visit-values.js";

const TREATMENT_ACTIONS = ["ablation", "excision"];

async function showVisit(...parameters) {
  const credentials = offlineCredentials.get();
  let subject = await loadSubject(...parameters);
  let values = {};
  const isNew = () => !subject.patient && !subject.ticket;
  /** Return the subject, with the typed person if this device does not know her. */
  const getSubject = () => (getSubjectName(subject) ? subject : { ...subject, person: readPerson(values) });
  const computeInitialAdvice = () => (getSubjectName(subject) ? computeSubjectAdvice(subject) : null);
  let initialAdvice = computeInitialAdvice();
  const expectedKinds = listExpectedKinds(subject, initialAdvice?.step.action);

  const identity = createIdentitySection({}, (patient) => {
    subject = { patient, entries: [] };
    initialAdvice = computeInitialAdvice();
    updatePage();
    $("h1").focus();
  });

  function buildContent() {
    const { patient, person } = getSubject();
    const assessment = isNew() || hasAnswers(values) ? buildAssessment(values, subject, (patient ?? person).age) : undefined;
    return { assessment, results: buildResults(values) };
  }

  /** Return her advice after what is on the form, without the fields in `omitted`. It is null until her age is known. */
  function computeFormAdvice(...omitted) {
    const { patient, person } = getSubject();
    if (!(patient ?? person).age) return null;
    const { assessment, results } = buildContent();
    return computeSubjectAdvice(getSubject(), { date: getToday(), assessment, results: results.filter(({ kind }) => !omitted.includes(kind)) });
  }

  async function saveVisit(formValues) {
    values = formValues;
    const content = buildContent();
    if (!content.assessment && !content.results.length) throw new Error(_("Choose an answer, a result or a treatment."));
    if (isNew()) Object.assign(content.assessment, identity.readFields(values));
    function sendVisit(on_conflict) {
      const body = { ...content, patient_id: subject.patient?.id, results: content.results.map((result) => ({ ...result, on_conflict })) };
      return saveEntry({ ...getSubject(), credentials }, "visits", body, content);
    }
    const chart = await saveWithConflictQuestion(sendVisit, getSubjectName(subject)).catch(identity.handleError);
    if (chart) navigateTo(`patient/${chart.id}`, _("Saved."));
  }

  function renderIdentity() {
    if (isNew()) return identity.template;
    if (getSubjectName(subject)) return html`<p class="muted subtitle">${describePatient(subject.patient ?? subject.person)}</p>`;
    return html`<div class="card"><p>${_("Type her name and age again. They are checked against this ticket when the entry is sent.")}</p>
      ${renderNameAndAge()}</div>`;
  }

  function renderContent() {
    const advice = computeFormAdvice();
    const untreatedStep = computeFormAdvice("treatment")?.step;
    return [
      renderIdentity(),
      renderQuestions(values, {
        wasPregnant: initialAdvice ? initialAdvice.isPregnant : !isNew(),
        hasRecordedHiv: Boolean(getLastingAnswers(subject).answers.hiv),
      }),
      renderProcedure("examination", values, computeFormAdvice("examination")?.step.action === "examine"),
      renderTests(values, expectedKinds),
      html`<div aria-live="polite">${advice && renderComputedAdvice(advice, getSubject())}</div>`,
      renderProcedure("treatment", values, TREATMENT_ACTIONS.includes(untreatedStep?.action) && !untreatedStep.deferred),
    ];
  }

  function handleInput({ target }) {
    values = getValues(target.form);
    updatePage();
  }

  const getTitle = () => getSubjectName(subject) ?? (subject.ticket ? formatTicket(subject.ticket) : _("New visit"));
  const updatePage = showPage("visit", () => html`
    ${parameters.length ? renderBackLink(getSubjectPath(subject), _("Back")) : nothing}
    <h1><bdi>${getTitle()}</bdi></h1>
    <div @input=${handleInput}>${renderForm({ onSubmit: saveVisit, isGuarded: true, className: "" }, renderContent())}</div>
    <p class="muted">${_("The risk questionnaire is optional. You can open it after saving.")}</p>`, { isHeadingPrivate: true });
}

export const offlineRoutes = { visit: showVisit };
