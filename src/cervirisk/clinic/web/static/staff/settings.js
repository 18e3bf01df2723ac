// The clinic's time zone, algorithms and intervals.

import { api } from "../api.js";
import { renderBackLink } from "../components.js";
import { html, navigateTo, requestConfirmation, showPage } from "../dom.js";
import { renderField, renderSelect } from "../fields.js";
import { parseDecimal, renderForm } from "../forms.js";
import { _, formatDate, synchronizeClock } from "../messages.js";
import { selectChanges } from "./corrections.js";

async function saveSettings(settings, { time_zone, ...programmeValues }) {
  const numbers = Object.fromEntries(Object.entries(programmeValues).map(([name, text]) => [name, parseDecimal(text)]));
  const programmeChanges = selectChanges(numbers, settings);
  const question = _("Apply these rules to every patient? Next steps and due dates may change. You can switch back.");
  if (Object.keys(programmeChanges).length && !(await requestConfirmation(question))) return;
  const { clinic_time } = await api.patch("settings", { ...programmeChanges, ...selectChanges({ time_zone: time_zone || null }, settings) });
  synchronizeClock(clinic_time, true);
  navigateTo("settings", _("Saved."));
}

async function showSettings() {
  const settings = await api.get("settings");
  const { time_zone, time_zones, clinic_time, algorithms } = settings;
  const zoneChoices = Object.fromEntries(time_zones.map((name) => [name, name.replaceAll("_", " ")]));
  const algorithmChoices = Object.fromEntries(Object.entries(algorithms).map(([number, name]) => [number, `${number}. ${name}`]));
  const renderProgramme = (heading, algorithmField, yearsField, [min, max]) => html`<fieldset class="question"><legend>${heading}</legend>
    ${renderSelect(algorithmField, _("WHO algorithm"), algorithmChoices, { value: String(settings[algorithmField]) })}
    ${renderField(yearsField, _("Years after a negative HPV test"), { value: settings[yearsField], inputMode: "numeric", min, max, isInteger: true })}
  </fieldset>`;
  showPage("settings", () => html`
    ${renderBackLink("account", _("Account"))}
    <h1>${_("Clinic settings")}</h1>
    ${renderForm({ onSubmit: (values) => saveSettings(settings, values), isGuarded: true }, [
      renderSelect("time_zone", _("Time zone"), time_zone ? zoneChoices : { "": _("The server's time zone"), ...zoneChoices }, { value: time_zone, isRequired: false }),
      html`<p class="muted">${_("At the clinic it is {time} on {date}.", { time: clinic_time.slice(11, 16), date: formatDate(clinic_time.slice(0, 10)) })}</p>`,
      renderProgramme(_("General population"), "algorithm", "hpv_years", [5, 10]),
      renderProgramme(_("Women living with HIV"), "algorithm_with_hiv", "hpv_years_with_hiv", [3, 5]),
    ])}`);
}

export const routes = { settings: showSettings };
export const adminLinks = [{ path: "settings", icon: "clock", label: _("Clinic settings"), order: 15 }];
