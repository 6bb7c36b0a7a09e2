// The derived columns and data.where, as in portable/formulas.py. A formula is data: a number, a name or a list.

const ANOTHER_LEVEL = -2;

// With the sign of b, as in Python.
const remainder = (a, b) => (Math.sign(a % b) * b < 0 ? (a % b) + b : a % b);
const STRICT = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "//": (a, b) => Math.round((a - remainder(a, b)) / b),
  "%": remainder,
  "**": Math.pow,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  "==": (a, b) => a === b,
  ...Object.fromEntries(["min", "max", "abs", "sqrt", "exp", "log", "log10", "floor"].map((name) => [name, Math[name]])),
};
const LENIENT = {
  isna: (a) => Number(Number.isNaN(a)),
  fillna: (...values) => values.find((value) => !Number.isNaN(value)) ?? NaN,
  if: (test, a, b) => (Number.isNaN(test) ? NaN : test === 1 ? a : b),
  and: (...values) => (values.includes(0) ? 0 : Math.min(...values)),
  or: (...values) => (values.includes(1) ? 1 : Math.max(...values)),
};

function evaluate(tree, values) {
  if (!Array.isArray(tree)) return typeof tree === "string" ? values.get(tree) : tree;
  const [name, ...rest] = tree;
  const operands = rest.map((operand) => evaluate(operand, values));
  if (name in LENIENT) return LENIENT[name](...operands);
  const result = Number(STRICT[name](...operands));
  return operands.some(Number.isNaN) || !(Math.abs(result) < LARGEST) ? NaN : result;
}

function readSource(source, typed) {
  if (source.kind !== "category") return KINDS[source.kind].read(source, typed).value ?? NaN;
  const text = typed.normalize("NFC").trim().replace(/\s+/g, " ").toLowerCase();
  return source.gaps.includes(text) ? NaN : (new Map(source.words).get(text) ?? ANOTHER_LEVEL);
}

// `typed` has the text of each field.
function derive({ sources, derive, conditions }, typed) {
  const values = new Map(sources.map((source) => [source.name, readSource(source, typed[source.place])]));
  for (const [name, tree] of derive) values.set(name, evaluate(tree, values));
  return { values, isOutside: conditions.some((tree) => evaluate(tree, values) !== 1) };
}

function readDerived(field, value) {
  if (Number.isNaN(value) || field.gap_numbers?.includes(value)) return KINDS[field.kind].read(field, field.options ? `${GAP}` : "");
  if (field.options) return readCategoryField(field, field.options.find(([, text]) => Number(text) === value)?.[0] ?? OTHER);
  const warning = isWithin(field, value) ? "" : "This is outside the training range. Check the fields that it is made of.";
  return { value, isGap: false, warning };
}
