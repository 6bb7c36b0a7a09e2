hidden: [16]  # units in each hidden layer
activation: sigmoid  # of the hidden layers: sigmoid, tanh or relu
output: sigmoid  # for three or more classes: independent sigmoids, or softmax
cost: cross_entropy  # cross_entropy or squared_error
ensemble: 1  # networks to average, each from its own random start
