"use strict";
// Reads a number as people type it. What could mean two things is refused.

const PLAIN = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/;
const GROUPED = /^[+-]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?$/;
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/; // 1,234 and 1.234
const LARGEST = 1e307;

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
