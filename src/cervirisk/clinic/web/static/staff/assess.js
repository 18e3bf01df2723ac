// The risk questionnaire for a registered patient, or for a woman who has a ticket.

import { buildCheck, buildFormValues } from "../check/answers.js";
import { startCheck } from "../check/wizard.js";
import { navigateTo, redirectTo } from "../dom.js";
import { _, getToday } from "../messages.js";
import { offlineCredentials } from "../outbox.js";
import { state } from "../session.js";
import { buildDetailValues } from "./identity.js";
import { saveEntry } from "./offline-entries.js";
import { getSubjectName, getSubjectPath, loadSubject } from "./offline-tickets.js";
import { getLastingAnswers, listAssessments } from "./visit-values.js";

async function showQuestionnaire(...parameters) {
  const credentials = offlineCredentials.get();
  const subject = await loadSubject(...parameters);
  if (!getSubjectName(subject)) return redirectTo(["visit", ...parameters].join("/"));
  const { patient, person, entries } = subject;
  const { name, birth_date, age } = patient ?? person;
  const [latest] = listAssessments(subject);
  const results = [...(patient?.results ?? []), ...entries.flatMap((entry) => entry.results ?? [])];
  const values = {
    ...buildFormValues({ ...getLastingAnswers(subject), pregnant: latest?.date === getToday() && latest.pregnant ? true : null }),
    ...buildDetailValues({ name, birth_date }),
    age: String(age),
    // Asking again would add an undated positive beside the one in her record.
    hasRecordedPositive: results.some(({ result, withdrawn }) => result === "positive" && !withdrawn),
  };

  async function saveAssessment() {
    const assessment = buildCheck(values);
    const chart = await saveEntry({ ...subject, credentials }, "visits", { patient_id: patient?.id, assessment }, { assessment });
    delete state.healthData.draft;
    if (chart) navigateTo(`patient/${chart.id}`, _("Saved."));
  }

  startCheck({
    values,
    onFinish: saveAssessment,
    note: latest && `${_("Her last answers are filled in. Check each with her, and ask again about symptoms and pregnancy.")}
      ${_("Results that are already in her record need not be added again.")}`,
    cancelPath: getSubjectPath(subject),
  });
}

export const offlineRoutes = { assess: showQuestionnaire };
