// A hazard for each period, as the risk by each of the model's times.
function decoded({ cuts, rates, times }, hazards) {
  const exposure = (time, k) => clamp(time - cuts[k], 0, cuts[k + 1] - cuts[k]) * rates[k];
  return times.map((time) => -Math.expm1(-sum(hazards.map((hazard, k) => hazard * exposure(time, k)))));
}

// The curve runs from the start up to the last horizon, and is straight between its points.
function ruled(rule, risks) {
  const last = model.horizons.at(-1);
  const points = model.times.map((time, n) => ({ time, risk: Math.min(risks[n], 1) }));
  const curve = [{ time: 0, risk: 0 }, ...points.filter(({ time }) => time <= last)];
  const lost = curve.slice(1).map(({ time, risk }, n) => ((time - curve[n].time) * (risk + curve[n].risk)) / 2);
  return { curve, atHorizons: curve.filter(({ time }) => model.horizons.includes(time)), value: last - sum(lost) };
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function curveChart(curve, atHorizons) {
  const end = curve.at(-1);
  const top = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1].find((share) => share >= end.risk);
  const x = (time) => 44 + (256 * time) / end.time;
  const y = (risk) => 140 - (128 * risk) / top;
  const grid = [0, top / 2, top].flatMap((risk) => [
    shape("line", { x1: x(0), x2: x(end.time), y1: y(risk), y2: y(risk) }),
    shape("text", { x: x(0) - 6, y: y(risk) + 4, "text-anchor": "end" }, `${amount(100 * risk, 2)}%`),
  ]);
  const ticks = [0, end.time / 2, end.time].map((time) =>
    shape("text", { x: x(time), y: 158, "text-anchor": "middle" }, amount(time, 4)),
  );
  const line = shape("polyline", { points: curve.map(({ time, risk }) => `${x(time)},${y(risk)}`).join(" ") });
  const dots = atHorizons.map(({ time, risk }) => shape("circle", { cx: x(time), cy: y(risk), r: 4 }));
  const frame = { class: "curve", viewBox: "0 0 324 164", role: "img", "aria-label": "The risk of the event over time" };
  return shape("svg", frame, ...grid, ...ticks, line, ...dots);
}

const inItsUnit = (time) => amount(time, 12) + (model.unit ? ` ${model.unit}` : "");

function riskBar({ time, risk }) {
  const fill = element("span", "");
  fill.style.width = `${100 * risk}%`;
  const label = element("span", "", `Risk by ${inItsUnit(time)}`);
  return element("li", "decided", label, " ", datum(risk, percent(risk)), element("div", "bar", fill));
}

function resultView({ curve, atHorizons, value }) {
  const { time, risk } = atHorizons.at(-1);
  const expected = ["Expected time without the event: ", datum(value, amount(value, 3))];
  const unit = model.unit ? "" : `, and times are in the unit of “${model.target}”`;
  const seen = model.events ? `, which the model's table had ${amount(model.events, 12)} times` : "";
  const since = model.since ? ` Time is counted from “${model.since}”.` : "";
  const start = model.start ? ` The risks are of those who last until ${inItsUnit(model.start)}.` : "";
  const nodes = [
    element("ul", "classes", ...atHorizons.map(riskBar)),
    curveChart(curve, atHorizons),
    element("p", "interval", ...expected, ` of the first ${inItsUnit(time)}`),
    element("p", "note", `The event is “${model.event}”${seen}${unit}.${since}${start}`),
  ];
  return { nodes, brief: `Risk by ${inItsUnit(time)}: ${percent(risk)}` };
}
