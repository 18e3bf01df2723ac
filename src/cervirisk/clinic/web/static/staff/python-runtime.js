// The Python semantics that the generated /rules.js needs. It holds no screening rule.
// A tuple or list is an Array, a dict is a Map, None is null, and a date is its ordinal, as from date.toordinal().

const MS_PER_DAY = 86400000;
const UNIX_EPOCH_ORDINAL = 719163;
const CLASS = Symbol("class");

const toUtcDate = (ordinal) => new Date((ordinal - UNIX_EPOCH_ORDINAL) * MS_PER_DAY);
const toOrdinal = (year, month, day) => new Date(0).setUTCFullYear(year, month - 1, day) / MS_PER_DAY + UNIX_EPOCH_ORDINAL;
export const parseDate = (text) => toOrdinal(...text.slice(0, 10).split("-").map(Number));
export const formatIsoDate = (ordinal) => toUtcDate(ordinal).toISOString().slice(0, 10);
export const parseDateTime = (text) => ({ date: () => parseDate(text), timestamp: () => Date.parse(text) / 1000 });

/** The keyword arguments of a call, passed as its last argument. */
export class Keywords {
  constructor(values) {
    this.values = values;
  }
}

const splitArguments = (values) => (values.at(-1) instanceof Keywords ? [values.slice(0, -1), values.at(-1).values] : [values, {}]);

export const defineFunction = (names, body) => (...values) => {
  const [positional, keywords] = splitArguments(values);
  for (const [name, value] of Object.entries(keywords)) positional[names.indexOf(name)] = value;
  return body(...positional);
};

/** Return the constructor of a dataclass or model. `classNames` is its MRO, and `getDefaults` returns its fields. */
export function defineClass(classNames, getDefaults) {
  function createInstance(...values) {
    const [positional, keywords] = splitArguments(values);
    const fields = [...getDefaults()].map(([name, fallback], index) => [name, [positional[index], keywords[name], fallback].find((value) => value !== undefined)]);
    return { ...Object.fromEntries(fields), [CLASS]: createInstance };
  }
  return Object.assign(createInstance, { classNames, members: new Map() });
}

export function compilePattern(source) {
  const pattern = new RegExp(`^(?:${source})$`);
  return { fullmatch: (text) => pattern.test(text) && { groups: () => pattern.exec(text).slice(1).map((group) => group ?? null) } };
}

export const toArray = (iterable) => [...(iterable instanceof Map ? iterable.keys() : iterable)];
export const isTruthy = (value) => Boolean(Array.isArray(value) ? value.length : (value?.size ?? value));

function evaluateUntil(stopsAt, operands) {
  let value;
  for (const evaluate of operands) if (isTruthy((value = evaluate())) === stopsAt) break;
  return value;
}
export const evaluateAnd = (...operands) => evaluateUntil(false, operands);
export const evaluateOr = (...operands) => evaluateUntil(true, operands);

export function add(left, right) {
  if (typeof left !== "number" || typeof right !== "number") throw new TypeError("Operands must be numbers.");
  return left + right;
}

export function isEqual(left, right) {
  if (left === right) return true;
  if (Array.isArray(left)) return left.length === right?.length && left.every((item, index) => isEqual(item, right[index]));
  if (left instanceof Map) return left.size === right?.size && [...left].every(([key, item]) => isEqual(item, right.get(key)));
  return Boolean(left?.[CLASS]) && left[CLASS] === right?.[CLASS] && isEqual(Object.values(left), Object.values(right));
}

export function compare(left, right) {
  if (Array.isArray(left)) {
    const index = left.findIndex((item, position) => position < right.length && !isEqual(item, right[position]));
    return index < 0 ? left.length - right.length : compare(left[index], right[index]);
  }
  if (typeof left === "object" || typeof left !== typeof right) throw new TypeError("Operands must be numbers, strings or arrays.");
  return (left > right) - (left < right);
}

export const isIn = (item, container) => toArray(container).some((other) => isEqual(item, other));

export function getItem(container, key) {
  const item = container instanceof Map ? container.get(key) : container.at(key);
  if (item === undefined) throw new RangeError(`There is no item ${key}.`);
  return item;
}

const BUILTIN_PROPERTIES = {
  year: (ordinal) => toUtcDate(ordinal).getUTCFullYear(),
  month: (ordinal) => toUtcDate(ordinal).getUTCMonth() + 1,
  day: (ordinal) => toUtcDate(ordinal).getUTCDate(),
};
const BUILTIN_METHODS = {
  __getitem__: getItem,
  append: (list, item) => list.push(item),
  get: (map, key, fallback = null) => (map.has(key) ? map.get(key) : fallback),
  index: (list, item) => list.findIndex((other) => isEqual(item, other)),
  items: (map) => [...map],
  partition(text, separator) {
    const [head, ...tail] = text.split(separator);
    return [head, tail.length ? separator : "", tail.join(separator)];
  },
  split: (text, separator) => text.split(separator),
  zfill: (text, width) => text.padStart(width, "0"),
};

export function getAttribute(owner, name) {
  const cls = owner[CLASS] ?? owner;
  if (cls.members?.has(name)) {
    const [kind, member] = cls.members.get(name);
    return kind === "property" ? member(owner) : member.bind(null, kind === "classmethod" ? cls : owner);
  }
  if (Object.hasOwn(owner, name)) return owner[name];
  if (name in BUILTIN_PROPERTIES) return BUILTIN_PROPERTIES[name](owner);
  if (name in BUILTIN_METHODS) return BUILTIN_METHODS[name].bind(null, owner);
  throw new TypeError(`The attribute ${name} is not supported.`);
}

const getSelf = (item) => item;

/** Return `min` for a `sign` of -1, and `max` for 1. As in Python, the first of equal items is chosen. */
const createExtremeFinder = (sign) => (...values) => {
  const [positional, { key = getSelf, default: fallback }] = splitArguments(values);
  const items = positional.length > 1 ? positional : toArray(positional[0]);
  if (!items.length && fallback !== undefined) return fallback;
  return items.reduce((best, item) => (sign * compare(key(item), key(best)) > 0 ? item : best));
};

export const builtins = {
  all: (items) => toArray(items).every(isTruthy),
  any: (items) => toArray(items).some(isTruthy),
  attrgetter: (name) => (owner) => getAttribute(owner, name),
  bool: isTruthy,
  date: toOrdinal,
  dict: (items) => new Map(items),
  divmod: (left, right) => [Math.floor(left / right), left - right * Math.floor(left / right)],
  enumerate: (items) => [...toArray(items).entries()],
  filter: (predicate, items) => toArray(items).filter((item) => isTruthy((predicate ?? getSelf)(item))),
  fromisoformat: parseDate,
  fromkeys: (keys) => new Map(toArray(keys).map((key) => [key, null])),
  int: Math.trunc,
  isinstance: (value, cls) => Boolean(value?.[CLASS]?.classNames.includes(cls.classNames[0])),
  len: (items) => toArray(items).length,
  map: (convert, items) => toArray(items).map((item) => convert(item)),
  max: createExtremeFinder(1),
  min: createExtremeFinder(-1),
  monthrange: (year, month) => [(toOrdinal(year, month, 1) + 6) % 7, toOrdinal(year, month + 1, 1) - toOrdinal(year, month, 1)],
  next: (items, fallback) => (items.length ? items[0] : fallback),
  replace: (instance, { values }) => ({ ...instance, ...values }),
  reversed: (items) => toArray(items).reverse(),
  set: (items) => new Set(toArray(items)),
  sorted: defineFunction(["items", "key"], (items, key = getSelf) => toArray(items).sort((left, right) => compare(key(left), key(right)))),
  timedelta: defineFunction(["days"], getSelf),
  tuple: toArray,
};
