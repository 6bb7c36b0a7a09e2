const finiteExp = (value) => Math.exp(Math.min(value, LARGEST_LOG));

function decoded(coding, [output]) {
  const value = output * coding.scale + coding.center;
  return [clamp(coding.log ? finiteExp(value) : value, coding.lowest ?? -Infinity, coding.highest ?? Infinity)];
}

function addedVariance(factors, columns) {
  return sum(Object.entries(factors ?? {}).map(([name, factor]) => columns.includes(name) * (factor ** 2 - 1)));
}

function aboutTheInterval(rule, gaps, unseen, coverage) {
  if (gaps.length && !rule.gap_factors) return "The interval does not allow for empty fields, and may be far too narrow.";
  const usual = `For rows like those in training, about ${coverage} of true values lie in it.`;
  const causes = [
    addedVariance(rule.gap_factors, gaps) && "the empty fields",
    addedVariance(rule.unseen_factors, unseen) && "the other category",
  ].filter(Boolean);
  return causes.length ? `The interval is wider because of ${causes.join(" and ")}. ${usual}` : usual;
}

function ruled(rule, [value], gaps, unseen) {
  if (!rule.knots.length) return { value, bounds: null };
  const middle = rule.log ? Math.log(value) : value;
  const widths = rule.half_widths;
  const steps = ramps(middle, rule.knots).map((rise, n) => rise * (widths[n + 1] - widths[n]));
  const stretch = Math.sqrt(1 + addedVariance(rule.gap_factors, gaps) + addedVariance(rule.unseen_factors, unseen));
  const halfWidth = stretch * (widths[0] + sum(steps));
  const ends = [middle - halfWidth, middle + halfWidth];
  const bounds = ends.map((end) => (rule.log ? finiteExp(end) : Math.max(end, rule.floor ?? -Infinity)));
  return { value, bounds, gaps, unseen };
}

function resultView({ value, bounds, gaps, unseen }) {
  // Enough digits to tell the bounds from the prediction, as for a year or a latitude.
  const width = bounds ? bounds[1] - bounds[0] : 0;
  const digits = width ? clamp(Math.ceil(Math.log10(Math.abs(value) / width)) + 2, 4, 15) : 4;
  const unit = model.unit ? ` ${model.unit}` : "";
  const headline = element("p", "headline", datum(value, amount(value, digits)), element("small", "", unit));
  if (!bounds) {
    const note = element("p", "note", "The model has no interval for its predictions.");
    return { nodes: [headline, note], brief: `${model.label}: ${headline.textContent}` };
  }
  const coverage = `${amount(100 * model.rule.coverage, 3)}%`;
  const [low, high] = bounds.map((bound) => datum(bound, amount(bound, digits)));
  const interval = element("p", "interval", `${coverage} interval: `, low, " to ", high, unit);
  const note = element("p", "note", aboutTheInterval(model.rule, gaps, unseen, coverage));
  const brief = `${model.label}: ${headline.textContent} (${low.textContent} to ${high.textContent})`;
  return { nodes: [headline, interval, note], brief };
}
