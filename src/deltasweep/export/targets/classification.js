function ruled(rule, outputs) {
  let probabilities = outputs;
  if (rule.calibration) {
    const [slope, intercepts] = rule.calibration;
    probabilities = softmax(outputs.map((p, n) => slope * Math.log(Math.max(p, SMALLEST)) + intercepts[n]));
  }
  const likeliest = probabilities.indexOf(Math.max(...probabilities));
  const decided = probabilities.length === 2 ? Number(probabilities[1] > rule.threshold) : likeliest;
  return { decided, probabilities };
}

function meaningOf(n) {
  const label = model.classes[n];
  return Object.hasOwn(model.meanings, label) ? model.meanings[label] : label;
}

// A bare 1 or "yes" says nothing without the target's name.
function inWords(n) {
  return meaningOf(n) === model.classes[n] ? `${model.label} = ${model.classes[n]}` : meaningOf(n);
}

function classBar(probability, n, isDecided) {
  const fill = element("span", "");
  fill.style.width = `${100 * probability}%`;
  const label = element("bdi", "", meaningOf(n));
  const share = datum(probability, percent(probability));
  return element("li", isDecided ? "decided" : "", label, " ", share, element("div", "bar", fill));
}

function resultView({ decided, probabilities }) {
  const bars = probabilities.map((probability, n) => classBar(probability, n, n === decided));
  const nodes = [element("p", "headline", meaningOf(decided)), element("ul", "classes", ...bars)];
  if (model.classes.length > 2) {
    return { nodes, brief: `Likeliest: ${inWords(decided)}, ${percent(probabilities[decided])}` };
  }
  const threshold = `${amount(100 * model.rule.threshold, 3)}%`;
  nodes.push(element("p", "note", `The prediction is “${meaningOf(1)}” when its probability is above ${threshold}.`));
  return { nodes, brief: `Probability of ${inWords(1)}: ${percent(probabilities[1])}` }; // always of the same class
}
