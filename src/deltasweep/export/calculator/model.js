"use strict";
// The forward pass, step by step as in deltasweep.portable. A row has a value for each column.

// Each kind of column adds itself. Its read(field, typed) gives {value, isGap, isUnseen, warning, note} or {error},
// its encode(coding, value, row) gives the inputs, and its beside(field, value, readings), if any, a warning.
const KINDS = {};
// The kind of target gives decoded(coding, outputs), ruled(rule, outputs, gaps, unseen) and resultView(result).
const LARGEST_LOG = 700;
const LARGEST_Z = 30;
const NORM_EPSILON = 1e-5;
const SMALLEST = 2 ** -1022;
const ACTIVATIONS = {
  sigmoid: (z) => (1 + Math.tanh(z / 2)) / 2,
  tanh: Math.tanh,
  relu: (z) => Math.max(z, 0),
  sin: Math.sin,
};

const sum = (values) => values.reduce((total, value) => total + value, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function loadModel(json) {
  const model = JSON.parse(json);
  const networks = model.parts.filter((part) => part.layers);
  for (const layer of networks.flatMap((part) => [...part.layers, ...part.embedding, ...part.norms])) {
    layer.W = unpacked(layer.W);
    layer.b = unpacked(layer.b);
  }
  const tables = model.tables.map((table) => table.map((packed) => unpacked(packed, Float64Array)));
  for (const part of networks) part.g = ACTIVATIONS[part.activation] ?? lookedUp(...tables[part.activation]);
  for (const { trees } of model.parts.filter((part) => part.trees)) {
    const types = { inputs: Int32Array, children: Uint8Array };
    for (const name of ["inputs", "borders", "children", "values", "bias"]) trees[name] = unpacked(trees[name], types[name]);
  }
  return model;
}

// Any other activation is straight lines between its values at the knots.
function lookedUp(knots, values) {
  return (z) => {
    let [low, high] = [0, knots.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (knots[middle] <= z) low = middle;
      else high = middle;
    }
    return values[low] + (values[high] - values[low]) * clamp((z - knots[low]) / (knots[high] - knots[low]), 0, 1);
  };
}

function unpacked(base64, Numbers = Float32Array) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Numbers(bytes.buffer);
}

// How far the value has come, from 0 to 1, across each span between two knots.
function ramps(value, knots) {
  return knots.slice(1).map((end, n) => clamp((value - knots[n]) / Math.max(end - knots[n], SMALLEST), 0, 1));
}

function encode(fields, encoder, row) {
  const inputs = encoder.flatMap((coding, n) => KINDS[fields[n].kind].encode(coding, row[n], row));
  return inputs.map(Math.fround);
}

function weightedSums(layer, member, a) {
  const z = [];
  for (let unit = member * layer.units; unit < (member + 1) * layer.units; unit++) {
    let total = layer.b[unit];
    for (let input = 0; input < a.length; input++) total += layer.W[unit * a.length + input] * a[input];
    z.push(total);
  }
  return z;
}

function softmax(z) {
  const largest = Math.max(...z);
  const exponentials = z.map((value) => Math.exp(value - largest));
  const total = sum(exponentials);
  return exponentials.map((value) => value / total);
}

function logSigmoid(z) {
  return Math.min(z, 0) - Math.log1p(Math.exp(-Math.abs(z)));
}

function embedded([angles, mixed], member, x) {
  const inputs = angles.numbers.flatMap((input, n) => {
    const own = member * angles.numbers.length + n;
    return weightedSums(mixed, own, weightedSums(angles, own, [2 * Math.PI * x[input]]).map(Math.cos));
  });
  return inputs.concat(x);
}

// The norm's W is its gain, and b its shift.
function normalised(norm, member, z) {
  const mean = sum(z) / z.length;
  const spread = Math.sqrt(sum(z.map((value) => (value - mean) ** 2)) / z.length + NORM_EPSILON);
  const first = member * z.length;
  return z.map((value, unit) => ((value - mean) / spread) * norm.W[first + unit] + norm.b[first + unit]);
}

function memberOutputs(part, member, x) {
  let a = part.embedding.length ? embedded(part.embedding, member, x) : x;
  for (const [n, layer] of part.layers.slice(0, -1).entries()) {
    const z = weightedSums(layer, member, a);
    const g = (part.norms.length ? normalised(part.norms[n], member, z) : z).map(part.g);
    a = part.skip && n ? g.map((value, unit) => value + (a[unit] ?? 0)) : g;
  }
  return outputOf(weightedSums(part.layers.at(-1), member, a), part.output);
}

function outputOf(z, output) {
  if (output === "linear") return z;
  if (output === "exp") return z.map((value) => Math.exp(Math.min(value, LARGEST_Z)));
  if (z.length === 1) return softmax([0, z[0]]);
  return softmax(output === "sigmoid" ? z.map(logSigmoid) : z);
}

// A tree's nodes are its splits, and then its leaves. A leaf with one value adds it to every unit.
function treeSums({ count, leaves, units, inputs, borders, children, values, bias }, x) {
  const [z, splits] = [Array.from(bias), leaves - 1];
  for (let tree = 0; tree < count; tree++) {
    let node = 0;
    while (node < splits) {
      const split = tree * splits + node;
      node = children[2 * split + Number(x[inputs[split]] > borders[split])];
    }
    for (const unit of z.keys()) z[unit] += values[(tree * leaves + node - splits) * units + (unit % units)];
  }
  return z;
}

function weightedMean(vectors, weights) {
  const total = sum(weights);
  return vectors[0].map((_, n) => sum(vectors.map((vector, each) => (weights[each] / total) * vector[n])));
}

function networkOutputs(part, x) {
  const members = Array.from({ length: part.members }, (_, member) => memberOutputs(part, member, x));
  return weightedMean(members, members.map(() => 1));
}

function partOutputs(part, x) {
  const outputs = part.trees ? outputOf(treeSums(part.trees, x), part.output) : networkOutputs(part, x);
  return part.target_coding ? decoded(part.target_coding, outputs) : outputs;
}

// `gaps` are the names of the empty columns, and `unseen` of those with another category.
function predict(model, row, gaps, unseen) {
  const encoded = model.encoders.map((encoder) => encode(model.fields, encoder, row));
  const outputs = model.parts.map((part) => partOutputs(part, encoded[part.encoder]));
  const mean = weightedMean(outputs, model.parts.map((part) => part.weight));
  return ruled(model.rule, mean, gaps, unseen);
}
