// Reads the fields and shows the result. The model's text enters the page only as text.

const byId = (id) => document.getElementById(id);
const model = loadModel(byId("model").textContent);

const MOST_NAMED = 4; // empty fields

// A field after the features is read only by formulas, so nothing stands in for it.
function readField(field, n, typed, derived) {
  if (field.formula) return readDerived(field, derived.get(field.name));
  const reading = KINDS[field.kind].read(field, typed);
  if (n < model.features) return reading;
  return reading.isGap || field.options ? { isGap: reading.isGap } : reading;
}

function readFields(typed, derived) {
  const read = (field, n) => ({ ...readField(field, n, typed[n], derived), label: field.label });
  return model.fields.map(read).map((reading, n, readings) => {
    const field = model.fields[n];
    const warning = reading.warning || KINDS[field.kind].beside?.(field, reading.value, readings);
    const message = reading.error || warning;
    return { ...reading, warning, summary: message && `${field.label}: ${message}` };
  });
}

// A note says how a field was read. An untouched form shows none.
function markField({ error, warning, note }, n, isBegun) {
  const control = byId(`field-${n}`);
  control.setAttribute("aria-invalid", Boolean(error));
  control.parentElement.dataset.state = error ? "error" : warning ? "warning" : "";
  byId(`message-${n}`).textContent = error || warning || (isBegun && note) || "";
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

function aboutGaps(labels) {
  const more = labels.length > MOST_NAMED ? ` and ${labels.length - MOST_NAMED} more` : "";
  const named = `${labels.slice(0, MOST_NAMED).join(", ")}${more}`;
  return `Left empty: ${named}. Each field says what it is taken as. The true values may change the result.`;
}

const hasBegun = (readings) => readings.some((reading, n) => !reading.isGap && !model.fields[n].formula);

function view(readings, isOutside) {
  const errors = readings.filter((reading) => reading.error).map((reading) => reading.summary);
  if (errors.length) {
    const nodes = [element("p", "waiting", "No result until this is mended:"), messageList("errors", errors)];
    return { nodes, brief: "Mend the marked field" };
  }
  const gaps = readings.slice(0, model.features).filter((reading) => reading.isGap).map((reading) => reading.label);
  const filled = model.features - gaps.length;
  if (!hasBegun(readings)) {
    return { nodes: [element("p", "waiting", "Fill in the fields to see a prediction.")], brief: "Fill in the fields" };
  }

  const columnsThat = (key) => model.fields.filter((_, n) => readings[n][key]).map((field) => field.name);
  const result = predict(model, readings.map((reading) => reading.value), columnsThat("isGap"), columnsThat("isUnseen"));
  const { nodes, brief } = resultView(result);
  const warnings = readings.map((reading) => reading.summary).filter(Boolean);
  if (isOutside) warnings.unshift(`The model was trained only on rows where ${model.formulas.where}.`);
  const remarks = [gaps.length && `${gaps.length} empty`, warnings.length && "see warning"].filter(Boolean);
  if (gaps.length) warnings.push(aboutGaps(gaps));
  if (filled < model.usually_filled / 2) warnings.unshift("Most fields are empty, so this prediction says little.");
  if (warnings.length) nodes.push(messageList("warnings", warnings));
  return { nodes, brief, remark: remarks.join(", ") };
}

function update() {
  const typed = model.fields.map((_, n) => byId(`field-${n}`).value);
  const { values, isOutside } = derive(model.formulas, typed);
  const readings = readFields(typed, values);
  const isBegun = hasBegun(readings);
  model.fields.forEach((field, n) => {
    if (field.formula) byId(`field-${n}`).value = readings[n].isGap ? "" : amount(values.get(field.name), 6);
  });
  readings.forEach((reading, n) => markField(reading, n, isBegun));
  const { nodes, brief, remark = "" } = view(readings, isOutside);
  byId("result").replaceChildren(...nodes);
  byId("brief").textContent = brief;
  byId("remark").textContent = remark;
}

const form = byId("fields");
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(update)); // the fields are cleared after this event
window.addEventListener("pageshow", update);
update();
