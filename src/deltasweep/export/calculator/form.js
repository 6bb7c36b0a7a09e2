// Reads the fields and shows the result. The model's text enters the page only as text.

const byId = (id) => document.getElementById(id);
const model = loadModel(byId("model").textContent);

function readField(field, n) {
  const control = byId(`field-${n}`);
  const reading = KINDS[field.kind].read(field, control.value);
  const message = reading.error || reading.warning || "";
  control.setAttribute("aria-invalid", Boolean(reading.error));
  control.parentElement.dataset.state = reading.error ? "error" : message && "warning";
  byId(`message-${n}`).textContent = message;
  return { ...reading, summary: message && `${field.name}: ${message}` };
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// A rounded number that keeps its exact value.
function datum(value, text) {
  const made = element("data", "", text);
  made.value = value;
  return made;
}

function percent(probability) {
  if (probability < 0.001) return "<0.1%";
  return probability > 0.999 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}

// With spaces between thousands, which no reader takes for a decimal mark.
function amount(value, digits) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  const precision = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en-US", precision).replaceAll(",", "\u202f");
}

function classBar(probability, n, isDecided) {
  const fill = element("span", "");
  fill.style.width = `${100 * probability}%`;
  const label = element("bdi", "", model.classes[n]);
  const share = datum(probability, percent(probability));
  return element("li", isDecided ? "decided" : "", label, " ", share, element("div", "bar", fill));
}

function decisionView({ decided, probabilities }) {
  const bars = probabilities.map((probability, n) => classBar(probability, n, n === decided));
  const nodes = [element("p", "headline", model.classes[decided]), element("ul", "classes", ...bars)];
  if (model.classes.length === 2) {
    const threshold = `${amount(100 * model.rule.threshold, 3)}%`;
    const rule = `The prediction is “${model.classes[1]}” when its probability is above ${threshold}.`;
    nodes.push(element("p", "note", rule));
  }
  return { nodes, brief: `${model.classes[decided]} (${percent(probabilities[decided])})` };
}

function bandView({ value, bounds }) {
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

function messageList(className, messages) {
  return element("ul", className, ...messages.map((message) => element("li", "", message)));
}

function view(readings) {
  const errors = readings.filter((reading) => reading.error).map((reading) => reading.summary);
  if (errors.length) {
    const nodes = [element("p", "waiting", "No result until this is mended:"), messageList("errors", errors)];
    return { nodes, brief: "Mend the marked field" };
  }
  const filled = readings.filter((reading) => !reading.isGap).length;
  if (!filled) {
    return { nodes: [element("p", "waiting", "Fill in the fields to see a prediction.")], brief: "Fill in the fields" };
  }

  const result = predict(model, readings.map((reading) => reading.value));
  const { nodes, brief } = model.rule.kind === "decision" ? decisionView(result) : bandView(result);
  const warnings = readings.map((reading) => reading.summary).filter(Boolean);
  if (filled < model.usually_filled / 2) warnings.unshift("Most fields are empty, so this prediction says little.");
  if (!warnings.length) return { nodes, brief };
  return { nodes: [...nodes, messageList("warnings", warnings)], brief: `${brief}, see warning` };
}

function update() {
  const { nodes, brief } = view(model.fields.map(readField));
  byId("result").replaceChildren(...nodes);
  byId("brief").textContent = brief;
}

const form = byId("fields");
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(update)); // the fields are cleared after this event
window.addEventListener("pageshow", update);
update();
