// Sending a spreadsheet for review, and reading the progress that the server streams back.

import { _, language } from "../../messages.js";

function encodeFile(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(file.size ? reader.result.slice(reader.result.lastIndexOf(",") + 1) : "");
    reader.onerror = () => reject(new Error(_("The file has changed or moved. Choose it again.")));
    reader.readAsDataURL(file);
  });
}

async function* readLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (buffer + chunk.value).split("\n");
    buffer = lines.pop();
    yield* lines;
  }
  if (buffer) yield buffer;
}

/** Return the report on `file`. `onProgress` receives { phase, completed, total }. */
export async function reviewImport(file, options, onProgress) {
  const body = JSON.stringify({ name: file.name, content: await encodeFile(file), ...options });
  const headers = { "X-Requested-With": "cervirisk", "Accept-Language": language, "Content-Type": "application/json", Accept: "application/x-ndjson" };
  let result = {};
  try {
    for await (const line of readLines(await fetch("/api/v1/imports/review", { method: "POST", headers, body }))) {
      result = JSON.parse(line);
      if (result.progress) onProgress(result.progress);
    }
  } catch {
    result = {}; // a lost connection, which is reported below
  }
  if (result.report) return result.report;
  const { message = _("The connection was lost. Look under Earlier imports before you try again."), ...fields } = result.error ?? {};
  throw Object.assign(new Error(message), fields);
}
