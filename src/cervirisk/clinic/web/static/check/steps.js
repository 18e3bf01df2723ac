// The steps of the questionnaire. Each `render` takes the `form` that questions.js describes.

import { html } from "../dom.js";
import { renderChoices } from "../fields.js";
import { renderTerms } from "../glossary.js";
import { _, labels } from "../messages.js";
import { renderEarlierTests } from "./earlier-tests.js";
import { renderAge, renderQuestion, renderYesNo, UNKNOWN_LABEL } from "./questions.js";

const CIRCUMSTANCE_TERMS = { hysterectomy: ["hysterectomy", "cervix"] };

const renderSymptoms = ({ values }) =>
  renderChoices("symptoms", labels.SYMPTOMS_QUESTION, { ...labels.SYMPTOMS, unsure: UNKNOWN_LABEL }, {
    value: values.symptoms,
    help: [html`<p class="hint">${_("Tick all that apply, or none.")}</p>`, renderTerms(["menopause", "discharge", "pelvis"])],
    onChange: (symptoms) => (values.symptoms = symptoms),
    className: "single-column",
  });

export const QUESTIONNAIRE_STEPS = [
  {
    title: _("About you"),
    render: (form) => [
      renderAge(form),
      renderQuestion(form, "partners", { hint: _("Count everyone you have had sex with. If there is nobody, write 0.") }),
      renderQuestion(form, "first_intercourse", { hint: _("If you have never had sex, leave this empty.") }),
      renderQuestion(form, "pregnancies"),
    ],
  },
  {
    title: _("Smoking and family planning"),
    render: (form) => [
      renderQuestion(form, "smokes"),
      renderQuestion(form, "hormonal_contraceptives", { terms: ["hormonal_contraception"] }),
      renderQuestion(form, "iud", { terms: ["iud"] }),
    ],
  },
  {
    title: _("Your health"),
    render: (form) => [
      renderQuestion(form, "hiv", { terms: ["hiv"] }),
      renderQuestion(form, "stds", { terms: ["sti"] }),
      renderQuestion(form, "dx_hpv", { terms: ["hpv", "diagnosis"] }),
      renderQuestion(form, "dx_cin", { terms: ["precancer", "cervix"] }),
      renderQuestion(form, "dx_cancer"),
    ],
  },
  {
    title: _("How you are now"),
    render: (form) => [
      renderSymptoms(form),
      Object.entries(labels.CIRCUMSTANCES).map(([name, wording]) => renderYesNo(form, name, wording, { terms: CIRCUMSTANCE_TERMS[name] })),
    ],
  },
  { title: _("Earlier tests"), render: renderEarlierTests },
];
