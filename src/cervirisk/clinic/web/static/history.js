// A woman's saved checks, and the copy of her data.

import { api } from "./api.js";
import { buildAnswerRows } from "./check/answers.js";
import { confirmErasure, createPagedList, renderBackLink, renderButton, renderIcon } from "./components.js";
import { downloadBlob, html, navigateTo, render, showPage } from "./dom.js";
import { _, language } from "./messages.js";
import { formatCheckDate, showResult } from "./result.js";

const renderHistoryRow = ({ id, date, current_advice }) =>
  html`<li><a class="row" href="#/history/${id}"><span class="grow"><strong>${current_advice.next_step.title}</strong>
    <span class="muted">${formatCheckDate(date)}</span></span>${renderIcon("next")}</a></li>`;

async function showSavedCheck(assessmentId) {
  const assessment = await api.get(`assessments/${assessmentId}`);
  async function eraseCheck() {
    if (!(await confirmErasure())) return;
    await api.delete(`assessments/${assessmentId}`);
    navigateTo("history", _("It has been erased."));
  }
  showResult(assessment, html`<div class="button-row">
    ${renderButton(_("Erase"), eraseCheck)}<a class="button" href="#/">${_("Finish")}</a></div>`);
}

async function showHistory(assessmentId) {
  if (assessmentId) return showSavedCheck(assessmentId);
  const page = await api.get("assessments");
  const list = createPagedList(page, (cursor) => api.get("assessments", { cursor }), renderHistoryRow);
  showPage("history", () => html`
    <h1>${_("My history")}</h1>
    ${page.total ? list : html`<p class="card">${_("You have not saved a check yet.")}</p>`}
    <a class="button" href="#/start">${_("Start the check")}</a>`);
}

function renderSavedCheck(assessment) {
  const { title, when, advice } = assessment.current_advice.next_step;
  return html`<section class="card">
    <h2>${formatCheckDate(assessment.date)}</h2>
    <p><strong>${title}</strong></p>
    ${when && html`<p>${_("When")}: ${when}</p>`}
    <p>${advice}</p>
    <p>${assessment.statement} ${assessment.caveat}</p>
    <h3>${_("Answers")}</h3>
    <table><tbody>
      ${buildAnswerRows(assessment).map(({ label, value }) => html`<tr><th scope="row">${label}</th><td>${value}</td></tr>`)}
    </tbody></table>
  </section>`;
}

/** Return a standalone HTML file that shows `template`. */
function buildHtmlFile(title, template) {
  const page = document.implementation.createHTMLDocument(title);
  page.documentElement.lang = language;
  render(html`<meta charset="utf-8" /><meta name="viewport" content="width=device-width" />`, page.head, { renderBefore: page.head.firstChild });
  render(html`<h1>${title}</h1>${template}`, page.body);
  return new Blob(["<!doctype html>", page.documentElement.outerHTML], { type: "text/html" });
}

async function showAccountData() {
  const data = await api.get("account/download");
  const title = _("Your data");
  const content = html`<p>${_("User name")}: <bdi>${data.username}</bdi></p>
    ${data.assessments.length ? [...data.assessments].reverse().map(renderSavedCheck) : html`<p>${_("You have not saved a check yet.")}</p>`}`;
  const downloadPage = () => downloadBlob(buildHtmlFile(title, content), "my-data.html");
  const downloadJson = () => downloadBlob(new Blob([JSON.stringify(data, null, 2)], { type: "application/json" }), "my-data.json");
  showPage("my-data", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${title}</h1>
    <div class="no-print">
      <p>${_("This page shows all your answers. Anyone who opens a copy of it can read them.")}</p>
      ${renderButton(_("Download this page"), downloadPage, { className: "button", icon: "down" })}
      ${renderButton(_("Download for another app (JSON)"), downloadJson, { icon: "down" })}
    </div>
    ${content}`);
}

export const routes = { history: showHistory, "my-data": showAccountData };
