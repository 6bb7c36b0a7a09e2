// A column of numbers, read as people type them. What could mean two things is refused.

const PLAIN = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/;
const GROUPED = /^[+-]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?$/;
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/; // 1,234 and 1.234
const DURATION = /^(-)?(\d+):([0-5]\d(?:\.\d+$)?)(?::([0-5]\d(?:\.\d+)?))?$/;
const LARGEST = 1e307;
const FARTHEST = 1e6;

const isWithin = (field, value) => field.low <= value && value <= field.high;

// Whether the reader surely means this mark as the decimal one. A table with decimal commas casts doubt on a point.
function isDecimalMark(mark) {
  const readersMark = (1.5).toLocaleString(navigator.language).includes(",") ? "," : ".";
  return mark === readersMark && (mark === "," || model.decimal === ".");
}

// 1,234 or 1.234. The reader's decimal mark settles it, or else the training range, if that holds only one reading.
function readEitherWay(field, text) {
  const fraction = Number(text.replace(",", "."));
  const whole = Number(text.replace(/[.,]/, ""));
  if (isDecimalMark(text.at(-4))) return { value: fraction };
  const fitting = [fraction, whole].filter((value) => isWithin(field, value));
  if (fitting.length !== 1) return { error: `This can be read two ways. Type ${whole} or ${text}0.` };
  return { value: fitting[0], note: fitting[0] === whole ? `Read as ${whole}.` : `Read as a fraction, not as ${whole}.` };
}

// 1:02:10, or 28:41: minutes and seconds in a column of minutes, and otherwise hours and minutes.
function readDuration(field, [, minus, first, second, third]) {
  const isMinutes = third === undefined && field.seconds === 60;
  const seconds = isMinutes ? 60 * first + Number(second) : 3600 * first + 60 * second + Number(third ?? 0);
  return { value: (minus ? -seconds : seconds) / field.seconds };
}

// Gives {value, note} or {error}.
function readNumber(field, typed) {
  const text = typed.replace("−", "-");
  if (field.seconds && DURATION.test(text)) return readDuration(field, DURATION.exec(text));
  if (text.includes("%")) {
    return { error: "Leave out the % sign, and use the scale of the training values: 45% may be 45 or 0.45." };
  }
  if (EITHER_WAY.test(text)) return readEitherWay(field, text);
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
  const taken = `Taken as ${field.fill}, the training median.`;
  if (!text || field.gap_words.includes(text)) return { value: NaN, isGap: true, note: taken };
  const digits = new Map(field.words).get(text) ?? withoutLedgerStyle(text, field.currency);
  const { value, note, error } = readNumber(field, digits);
  if (error) return { error };
  if (field.gap_numbers.includes(value)) {
    return { value: NaN, isGap: true, warning: `In this column, ${value} means not known. ${taken}` };
  }
  if (field.fractions === "refuse" && !Number.isInteger(value)) return { error: "Type a whole number." };
  return { value, isGap: false, note, warning: doubtAbout(field, value) };
}

function doubtAbout(field, value) {
  if (!isWithin(field, value)) return `${value} is outside the training range. Check its unit.`;
  const isOdd = field.fractions === "warn" && !Number.isInteger(value);
  return isOdd ? `The training values seem to be whole numbers. Check that ${value} can occur.` : "";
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
