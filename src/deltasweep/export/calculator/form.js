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
  const { nodes, brief } = resultView(result);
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
