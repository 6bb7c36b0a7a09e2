// A column of dates. They are typed year first, or in the order of the training table's.

const DAY = 86400;
const modulo = (value, length) => value - length * Math.floor(value / length);

const YEAR_FIRST = /^(?<y>\d{4})[-/.](?<m>\d\d?)(?:[-/.](?<d>\d\d?))?(?<rest>(?:[ t].*)?)$/;
const YEAR_LAST = {
  dmy: /^(?<d>\d\d?)[-/.](?<m>\d\d?)[-/.](?<y>\d{4})(?<rest>(?: .*)?)$/,
  mdy: /^(?<m>\d\d?)[-/.](?<d>\d\d?)[-/.](?<y>\d{4})(?<rest>(?: .*)?)$/,
};
const CLOCK = /^[ t](?<h>[01]?\d|2[0-3]):(?<min>[0-5]\d)(?::(?<s>[0-5]\d(?:\.\d+)?))? ?(?<zone>z|[+-]\d\d:?\d\d)?$/;

// Seconds from the start of 1970, or NaN.
function readDate(field, text) {
  const found = YEAR_FIRST.exec(text) ?? YEAR_LAST[field.order]?.exec(text);
  const clock = found && CLOCK.exec(found.groups.rest || " 0:00");
  if (!clock) return NaN;
  const { y, m, d = 1 } = found.groups;
  const midnight = new Date(0);
  midnight.setUTCFullYear(y, m - 1, d);
  if (midnight.getUTCMonth() !== m - 1) return NaN; // such as 30 February
  const { h, min, s = 0, zone } = clock.groups;
  const seconds = midnight.getTime() / 1000 + 3600 * h + 60 * min + Number(s);
  if (field.zone === null || zone === "z") return seconds;
  return seconds - (zone ? 3600 * zone.slice(0, 3) + 60 * (zone[0] + zone.slice(-2)) : field.zone);
}

function readDateField(field, typed) {
  const text = typed.trim().replace(/\s+/g, " ").toLowerCase();
  if (!text || field.gap_words.includes(text)) return { value: NaN, isGap: true, note: "Taken as an average one." };
  const value = readDate(field, field.time_of_day ? `1970-01-01 ${text}` : text);
  if (Number.isNaN(value)) {
    return { error: field.time_of_day ? "Type a time such as 14:30." : "Type a date such as 2024-01-31 or 2024-01-31 14:30." };
  }
  if (field.placeholders.some(([low, high]) => low < value && value < high)) {
    return { value: NaN, isGap: true, note: "This stands for no date." };
  }
  const isFar = value < field.low || value > field.high;
  return { value, isGap: false, warning: isFar ? "This is far from the training dates." : "" };
}

// Such as a discharge before the admission.
function doubtBetweenDates(field, value, readings) {
  for (const [start, low, high] of field.spans) {
    const other = readings[model.fields.findIndex((each) => each.name === start)];
    const days = (value - other.value) / DAY;
    if (days < 0 && low >= 0) return `This is before ${other.label}, which it never was in training. Check both dates.`;
    if (days < low || days > high) return `The time since ${other.label} is unlike any in training. Check both dates.`;
  }
}

function placeIn(scale, clock) {
  if (scale === "elapsed time") return clock / DAY;
  if (scale === "hour") return modulo(clock, DAY) / 3600;
  const days = Math.floor(clock / DAY);
  if (scale === "weekday") return modulo(days + 3, 7);
  const date = new Date(days * DAY * 1000);
  if (scale === "day of the month") return date.getUTCDate() - 1;
  date.setUTCFullYear(date.getUTCFullYear() - (date.getUTCMonth() < 2), 2, 1); // the last 1 March
  return days - date.getTime() / 1000 / DAY;
}

function waves([cycle, length, count], clock) {
  const angles = Array.from({ length: count }, (_, n) => (2 * Math.PI * (n + 1) * placeIn(cycle, clock)) / length);
  return [...angles.map(Math.sin), ...angles.map(Math.cos)];
}

function heightOf({ scale, start, step, heights }, clock) {
  const steps = clamp((placeIn(scale, clock) - start) / step, 0, heights.length - 1);
  const knot = Math.min(Math.floor(steps), heights.length - 2);
  return heights[knot] + (steps - knot) * (heights[knot + 1] - heights[knot]);
}

function encodeDate(coding, value, row) {
  const valueOf = (name) => (name === null ? 0 : row[model.fields.findIndex((field) => field.name === name)]);
  const spans = coding.spans.flatMap((span) => {
    const days = (valueOf(span.end) - valueOf(span.start)) / DAY;
    return encodeNumber(span.coding, clamp(days, span.shortest, span.longest));
  });
  const isGap = Number.isNaN(value);
  const clock = (isGap ? 0 : value) + coding.zone;
  const cycles = coding.cycles.flatMap((cycle) => waves(cycle, clock));
  const curves = coding.curves.map((curve) => heightOf(curve, clock));
  const inputs = [...spans, ...[...cycles, ...curves].map((input) => (isGap ? 0 : input))];
  return coding.flag_gaps ? [...inputs, Number(isGap)] : inputs;
}

KINDS.date = { read: readDateField, encode: encodeDate, beside: doubtBetweenDates };
