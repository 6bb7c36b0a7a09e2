// A column of sets of answers, typed as in the table. Its value is a list of the model's names for them.

function readAnswersField(field, typed) {
  const plain = (text) => text.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");
  const known = new Map(field.answers.flatMap(([name, usual]) => [[plain(name), name], [plain(usual), name]]));
  const given = field.gap_words.includes(plain(typed)) ? [] : plain(typed).split(field.separator).map(plain).filter(Boolean);
  if (!given.length) return { value: [], isGap: true, note: "Taken as no answer." };
  const unseen = given.filter((answer) => !known.has(answer));
  const warning = unseen.length ? `The model does not know “${unseen.join("”, “")}”.` : "";
  return { value: given.map((answer) => known.get(answer)), isGap: false, warning };
}

function encodeAnswers(coding, given) {
  const inputs = coding.answers.map((answer) => given.includes(answer));
  if (coding.shares.length > inputs.length) inputs.push(given.some((answer) => !coding.answers.includes(answer)));
  if (coding.flag_gaps) inputs.push(!given.length);
  return inputs.map(Number);
}

KINDS.answers = { read: readAnswersField, encode: encodeAnswers };
