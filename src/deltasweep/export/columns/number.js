// A column of numbers, read as people type them. What could mean two things is refused.

const PLAIN = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/;
const GROUPED = /^[+-]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?$/;
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/; // 1,234 and 1.234
const LARGEST = 1e307;
const FARTHEST = 1e6;

// Gives {value} or {error}. `pointIsDecimal` says that nobody here writes a thousand as 1.000.
function readNumber(typed, pointIsDecimal) {
  const text = typed.replace("−", "-");
  if (text.includes("%")) {
    return { error: "Leave out the % sign, and use the scale of the training values: 45% may be 45 or 0.45." };
  }
  if (EITHER_WAY.test(text) && !(pointIsDecimal && text.includes("."))) {
    const fraction = pointIsDecimal ? text.replace(",", ".") : `${text}0`;
    return { error: `This can be read two ways. Type ${text.replace(/[.,]/, "")} or ${fraction}.` };
  }
  const groups = PLAIN.test(text) ? null : GROUPED.exec(text);
  const ungrouped = groups ? text.replaceAll(groups[1], "") : text;
  if (!PLAIN.test(ungrouped)) {
    return { error: "Type a number, with no unit, or leave the field empty." };
  }
  const value = Number(ungrouped.replace(",", "."));
  return Math.abs(value) < LARGEST ? { value } : { error: "This number is too large." };
}

// Without the column's own currency, and with a minus sign where a ledger writes (5) or 5-.
function withoutLedgerStyle(text, currency) {
  const bare = currency ? text.replace(currency, " ").trim() : text;
  return bare.replace(/^\((.+)\)$|^(.*\d) ?-$/, "-$1$2").replace(/^([+-]) +/, "$1").trim();
}

function readNumberField(field, typed) {
  const usualWidth = typed.replace(/[\uff01-\uffee]/g, (wide) => wide.normalize("NFKC"));
  const text = usualWidth.normalize("NFC").trim().replace(/\s+/g, " ").toLowerCase();
  if (!text || field.gap_words.includes(text)) return { value: NaN, isGap: true };
  const pointIsDecimal = model.decimal === "." && !(1.5).toLocaleString(navigator.language).includes(",");
  const { value, error } = readNumber(withoutLedgerStyle(text, field.currency), pointIsDecimal);
  if (error) return { error };
  if (field.gap_numbers.includes(value)) {
    return { value: NaN, isGap: true, warning: `In this column, ${value} means not known.` };
  }
  const isOutside = value < field.low || value > field.high;
  const warning = isOutside ? `${value} is outside the training range. Check its unit.` : "";
  return { value, isGap: false, warning };
}

function encodeNumber(coding, raw) {
  const isGap = Number.isNaN(raw);
  const value = isGap ? coding.fill : raw;
  let scaled = clamp((value - coding.center) / coding.scale, -FARTHEST, FARTHEST);
  if (coding.clip) scaled /= Math.sqrt(1 + (scaled / coding.clip) ** 2);
  const pieces = ramps(value, coding.knots).map((rise, n) => rise - coding.knot_means[n]);
  return coding.flag_gaps ? [scaled, ...pieces, Number(isGap)] : [scaled, ...pieces];
}

KINDS.number = { read: readNumberField, encode: encodeNumber };
