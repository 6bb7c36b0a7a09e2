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

function classBar(probability, n, isDecided) {
  const fill = element("span", "");
  fill.style.width = `${100 * probability}%`;
  const label = element("bdi", "", model.classes[n]);
  const share = datum(probability, percent(probability));
  return element("li", isDecided ? "decided" : "", label, " ", share, element("div", "bar", fill));
}

function resultView({ decided, probabilities }) {
  const bars = probabilities.map((probability, n) => classBar(probability, n, n === decided));
  const nodes = [element("p", "headline", model.classes[decided]), element("ul", "classes", ...bars)];
  if (model.classes.length === 2) {
    const threshold = `${amount(100 * model.rule.threshold, 3)}%`;
    const rule = `The prediction is “${model.classes[1]}” when its probability is above ${threshold}.`;
    nodes.push(element("p", "note", rule));
  }
  return { nodes, brief: `${model.classes[decided]} (${percent(probabilities[decided])})` };
}
