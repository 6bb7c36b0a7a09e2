hidden: [16]  # units in each hidden layer
activation: sigmoid  # of the hidden layers: sigmoid, tanh, relu, leaky_relu, silu, gelu, sin, or your own as FILE.py:NAME
output: sigmoid  # for three or more classes: independent sigmoids, or softmax
cost: null  # cross_entropy, squared_error, huber, poisson (for counts and amounts) or your own as FILE.py:NAME; null is cross_entropy, squared_error for a number, or hazard with data.event
huber_c: 1  # for cost=huber: the error, in standard deviations, beyond which it grows linearly
init: random  # random; prior (smaller, and the outputs start at the classes' shares); or zeros, to see why the start must be random
scales: false  # learn a scale for each input
frequency_scale: null  # such as 1: also give each number as learnt cosines, whose frequencies are drawn at this scale
norm: none  # layer: normalise each hidden layer's z over its units
skip: false  # add each hidden layer's output to the next one's
ensemble: 1  # networks to average, each from its own random start
