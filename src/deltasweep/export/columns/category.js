// A column of categories. Its values are the codes of category.py.

const OTHER = 0;
const GAP = 1;

function readCategoryField(field, typed) {
  const value = Math.max(Number(typed), OTHER); // below it are those that only a formula names
  if (value === GAP) return { value, isGap: true, note: "Taken as the mix of the training rows." };
  const cause = field.has_pool
    ? "This counts as one of the rare categories."
    : "Training had no other category, so this counts as not known.";
  return { value, isGap: false, isUnseen: value === OTHER, warning: value === OTHER ? cause : "" };
}

function encodeCategory(coding, code) {
  const found = coding.places[code];
  const inputs = coding.inputs.map((place) => (found < 0 ? coding.shares[place] : Number(place === found)));
  return coding.flag_gaps ? [...inputs, Number(code === GAP)] : inputs;
}

KINDS.category = { read: readCategoryField, encode: encodeCategory };
