// Translation, and formatting of dates and numbers.

const appData = JSON.parse(document.getElementById("app-data").textContent);
const translations = new Map(Object.entries(appData.translations));

export const language = document.documentElement.lang;
const locale = language === "en" ? "en-GB" : language;

/** Every upper-case dictionary of i18n/labels.py, translated, such as `labels.RESULT_KINDS.via`. */
export const labels = appData.labels;
/** The questionnaire's items by name. `label` and `wording` are translated. */
export const items = appData.items;

/** The `name` and `definition` of each clinical term, by its key in i18n/glossary.py. */
export const glossary = appData.glossary;

export function addTranslations(newTranslations) {
  for (const [message, translation] of Object.entries(newTranslations)) translations.set(message, translation);
}

/** Translate `message`, and substitute `values` for its {placeholders}. Extraction needs one double-quoted literal. */
export const _ = (message, values = {}) =>
  (translations.get(message) ?? message).replace(/\{(\w+)\}/g, (_placeholder, name) => values[name] ?? "");

/** Milliseconds from this device's clock to the clinic's wall clock. The device's zone applies until the server replies. */
let clockOffset = Number(localStorage.getItem("clock") ?? -new Date().getTimezoneOffset() * 60000);

/** `clinicTime` is an ISO time in the clinic's zone. With `isPersistent`, the offset also applies after an offline start. */
export function synchronizeClock(clinicTime, isPersistent) {
  clockOffset = Date.parse(`${clinicTime.slice(0, 19)}Z`) - Date.now();
  if (isPersistent) localStorage.setItem("clock", clockOffset);
}

/** Return the clinic's date as YYYY-MM-DD. */
export const getToday = () => new Date(Date.now() + clockOffset).toISOString().slice(0, 10);

/** Return "day", "month" or "year" for a partial ISO date, or null for an unknown one. */
export const getDatePrecision = (date) => [null, "year", "month", "day"][date ? date.split("-").length : 0];

export function formatDate(date, dateStyle = "long") {
  const precision = getDatePrecision(date);
  if (!precision) return _("Not known");
  if (precision === "year") return date;
  if (precision === "day") return new Date(`${date.slice(0, 10)}T12:00`).toLocaleDateString(locale, { dateStyle });
  return new Date(`${date}-01T12:00`).toLocaleDateString(locale, { year: "numeric", month: "long" });
}

export const formatShortDate = (date) => formatDate(date, "medium");
export const formatTime = (time) => new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });
export const formatNumber = (value, options) => (value ?? 0).toLocaleString(locale, options);
export const formatDecimal = (value) => formatNumber(value, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const formatPercent = (value) => formatNumber(value, { style: "percent", maximumFractionDigits: 1 });

export function formatYesNo(value) {
  if (value == null) return _("Not known");
  return value ? _("Yes") : _("No");
}
