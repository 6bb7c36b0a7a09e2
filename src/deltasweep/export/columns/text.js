// A column of text, read as in deltasweep.portable.columns.text. Its value has the sums of each lexicon.

function wordsOf(field, text) {
  const plain = [...text].slice(0, field.longest).join("").normalize("NFKC").toLowerCase();
  const standsAlone = `(?:${field.emoji}|[\\p{S}!?${field.unspaced}])`;
  const word = new RegExp(`${standsAlone}|(?:(?!${standsAlone})[\\p{L}\\p{M}\\p{N}])+`, "gu");
  return plain.replace(new RegExp(field.emoji_style, "gu"), "").match(word) ?? [];
}

function piecesOf(field, word) {
  const letters = [...` ${word} `].slice(0, field.letters);
  const ofSize = (size) => letters.slice(size - 1).map((_, start) => letters.slice(start, start + size).join(""));
  return [...ofSize(3), ...ofSize(4)];
}

// The place of each known term among the vectors. It is built on first use.
function indexOf(lexicon) {
  const numbered = (terms, first) => new Map(terms.map((term, n) => [term, first + n]));
  lexicon.index ??= {
    words: numbered(lexicon.words, 0),
    pairs: numbered(lexicon.pairs, lexicon.words.length),
    pieces: numbered(lexicon.pieces, lexicon.words.length + lexicon.pairs.length),
    vectors: unpacked(lexicon.vectors),
  };
  return lexicon.index;
}

function knownTerms(field, lexicon, words) {
  const index = indexOf(lexicon);
  const known = words.map((word) => index.words.get(word));
  const pairs = known.slice(1).map((second, n) => index.pairs.get(known[n] * lexicon.words.length + second));
  const pieces = [...new Set(words)].flatMap((word) => piecesOf(field, word)).map((piece) => index.pieces.get(piece));
  return [...new Set(known), ...new Set(pairs), ...pieces].filter((place) => place !== undefined);
}

function termSums(lexicon, places) {
  const { vectors } = indexOf(lexicon);
  const component = (_, n) => sum(places.map((place) => vectors[place * lexicon.components + n]));
  const [squares, ...totals] = Array.from({ length: lexicon.components }, component);
  return totals.map((total) => total / Math.sqrt(Math.max(squares, 1)));
}

function readTextField(field, typed) {
  const text = typed.normalize("NFC").trim().replace(/\s+/g, " ");
  const isMarker = field.gap_words.includes(text.toLowerCase()) || field.gap_numbers.includes(Number(text));
  const words = isMarker ? [] : wordsOf(field, text);
  const value = { length: words.length, sums: {} };
  let isKnown = false;
  for (const [digest, lexicon] of Object.entries(field.lexicons)) {
    const places = knownTerms(field, lexicon, words);
    value.sums[digest] = termSums(lexicon, places);
    isKnown ||= places.length > 0;
  }
  let warning = "";
  if (words.length && !isKnown) warning = "The model knows none of these words.";
  if ([...text].length > field.longest) warning = `Only the first ${field.longest} characters are read.`;
  if (!words.length) return { value, isGap: true, note: "Taken as the mean training text." };
  return { value, isGap: false, warning };
}

function encodeText(coding, { length, sums }) {
  const scaled = [...sums[coding.lexicon], Math.log1p(length)].map((value, n) =>
    length ? clamp((value - coding.centers[n]) / coding.scales[n], -coding.farthest, coding.farthest) : 0,
  );
  return coding.flag_gaps ? [...scaled, Number(!length)] : scaled;
}

KINDS.text = { read: readTextField, encode: encodeText };
