// Loads every file of staff/ on first use, and merges what the modules export.

import { addTranslations, language } from "./messages.js";

/** `offlineRoutes` also open without a session, while a staff device is offline. Links are sorted by `order`. */
export const staffExports = { routes: {}, offlineRoutes: {}, tabs: [], adminLinks: [] };
let isLoaded = false;

function loadStylesheet(href) {
  const link = Object.assign(document.createElement("link"), { rel: "stylesheet", href });
  document.head.append(link);
  return new Promise((onload, onerror) => Object.assign(link, { onload, onerror }));
}

export async function loadStaffModules() {
  if (isLoaded) return;
  const response = await fetch(`/staff.json?lang=${language}`);
  const { translations, scripts, stylesheets } = await response.json();
  addTranslations(translations); // before the imports, since modules translate their constants
  const [modules] = await Promise.all([Promise.all(scripts.map((url) => import(url))), ...stylesheets.map(loadStylesheet)]);
  for (const name of ["routes", "offlineRoutes"]) {
    staffExports[name] = Object.assign({}, ...modules.map((module) => module[name]));
  }
  for (const name of ["tabs", "adminLinks"]) {
    staffExports[name] = modules.flatMap((module) => module[name] ?? []).sort((a, b) => a.order - b.order);
  }
  isLoaded = true;
}
