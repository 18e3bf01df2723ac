// Labels for the value and the details of a result.

import { labels } from "../messages.js";

/** The function that formats each coded field of a result. */
export const RESULT_FORMATTERS = {
  result: (result) => labels.RESULT_VALUES[result],
  grade: (grade) => labels.GRADE_LABELS[grade],
  types: (types) => types.map((type) => labels.HPV_TYPES[type] ?? type).join(", "),
  method: (method) => labels.TREATMENT_METHODS[method],
  finding: (finding) => labels.EXAMINATION_FINDINGS[finding],
};

/** Return the labels of the result, grade, types, method and finding that `entry` has. */
export const listResultLabels = (entry) =>
  Object.entries(RESULT_FORMATTERS)
    .filter(([field]) => entry[field]?.length)
    .map(([field, formatValue]) => formatValue(entry[field]));
