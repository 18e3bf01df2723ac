// Reading text aloud. A remote voice would send the text to its vendor, so only on-device voices are used.

import { renderIcon } from "./components.js";
import { $, $$, html } from "./dom.js";
import { _, language } from "./messages.js";

const SPOKEN_ELEMENTS = "h1, h2, legend, label, dt, dd, p:not([role])";
const SPEECH_RATE = 0.9;

let activeButton = null;

const findLocalVoice = () =>
  window.speechSynthesis?.getVoices().find(({ lang, localService }) => localService && lang.split(/[-_]/)[0] === language);

findLocalVoice(); // the first call starts loading the voices

export function stopSpeaking() {
  if (!activeButton) return;
  activeButton.ariaPressed = "false";
  activeButton = null;
  speechSynthesis.cancel();
}

function toggleSpeech({ currentTarget: button }) {
  const wasActive = button === activeButton;
  stopSpeaking();
  if (wasActive) return;
  const voice = findLocalVoice();
  $("[role=status]", button.parentElement).textContent = voice
    ? ""
    : _("This phone has no voice for this language. Ask someone you trust to read it to you.");
  if (!voice) return;
  const elements = $$(SPOKEN_ELEMENTS, button.closest("section, #view")).filter((element) => element.offsetParent);
  // Some engines truncate a long utterance, so each element has its own.
  const utterances = elements.map(({ innerText }) =>
    Object.assign(new SpeechSynthesisUtterance(innerText), { voice, lang: voice.lang, rate: SPEECH_RATE }));
  utterances.at(-1).onend = () => activeButton === button && stopSpeaking();
  activeButton = button;
  button.ariaPressed = "true";
  for (const utterance of utterances) speechSynthesis.speak(utterance);
}

/** Render a toggle that reads its enclosing <section>, or else the page. */
export const renderListenButton = () =>
  html`<div class="listen no-print">
    <button type="button" class="link" aria-pressed="false" @click=${toggleSpeech}>${renderIcon("speaker")}${_("Read aloud")}</button>
    <p class="hint" role="status"></p>
  </div>`;

addEventListener("pagehide", stopSpeaking);
