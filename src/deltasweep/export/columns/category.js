// A column of categories. Its values are the codes of category.py.

const OTHER = 0;
const GAP = 1;

function readCategoryField(field, typed) {
  const value = Number(typed);
  const isUnseen = value === OTHER && !field.has_pool;
  const warning = isUnseen ? "Training had no other category, so this counts as not known." : "";
  if (value === GAP) return { value, isGap: true, note: "Taken as the mix of the training rows." };
  return { value, isGap: false, warning };
}

function encodeCategory(coding, code) {
  const found = coding.places[code];
  const inputs = coding.inputs.map((place) => (found < 0 ? coding.shares[place] : Number(place === found)));
  return coding.flag_gaps ? [...inputs, Number(code === GAP)] : inputs;
}

KINDS.category = { read: readCategoryField, encode: encodeCategory };
