function decoded(coding, [output]) {
  const value = output * coding.scale + coding.center;
  return [coding.log ? Math.exp(Math.min(value, LARGEST_LOG)) : value];
}

function ruled(rule, [value]) {
  if (!rule.knots.length) return { value, bounds: null };
  const widths = rule.half_widths;
  const steps = ramps(value, rule.knots).map((rise, n) => rise * (widths[n + 1] - widths[n]));
  const halfWidth = widths[0] + sum(steps);
  const bounds = [value - halfWidth, value + halfWidth].map((bound) => Math.max(bound, rule.floor ?? -Infinity));
  return { value, bounds };
}

function resultView({ value, bounds }) {
  // Enough digits to tell the bounds from the prediction, as for a year or a latitude.
  const width = bounds ? bounds[1] - bounds[0] : 0;
  const digits = width ? clamp(Math.ceil(Math.log10(Math.abs(value) / width)) + 2, 4, 15) : 4;
  const headline = element("p", "headline", datum(value, amount(value, digits)));
  if (!bounds) {
    const note = element("p", "note", "The model has no interval for its predictions.");
    return { nodes: [headline, note], brief: headline.textContent };
  }
  const coverage = `${amount(100 * model.rule.coverage, 3)}%`;
  const [low, high] = bounds.map((bound) => datum(bound, amount(bound, digits)));
  const interval = element("p", "interval", `${coverage} interval: `, low, " to ", high);
  const note = element("p", "note", `For rows like those in training, about ${coverage} of true values lie in it.`);
  const brief = `${headline.textContent} (${low.textContent} to ${high.textContent})`;
  return { nodes: [headline, interval, note], brief };
}
