// A year, a month or a day, typed in one field.

/** Return the partial ISO date for "2021", "3/2021", "14/3/2021" or their ISO forms, or null if `text` is none. */
export function parsePartialDate(text) {
  const parts = text.trim().split(/[\s./,-]+/);
  if (parts[0].length !== 4) parts.reverse();
  const isoDate = parts.map((part) => part.padStart(2, "0")).join("-");
  if (!/^\d{4}(-\d\d){0,2}$/.test(isoDate)) return null;
  // Date rolls 31 February over into March, so compare the round trip.
  return new Date(isoDate).toJSON()?.startsWith(isoDate) ? isoDate : null;
}

/** Return the text that `parsePartialDate` reads as `isoDate`. */
export const formatDateInput = (isoDate) => isoDate.split("-").reverse().join("/");
