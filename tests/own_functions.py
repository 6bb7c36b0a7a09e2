"""A user's file, as the tests name it in settings. The last few functions have a slip each."""

import numpy as np
import torch
from torch.nn.functional import relu6, softplus

from deltasweep import Activation, Cost, Metric, Optimizer


def mish_slope(z, a):
    t = softplus(z).tanh()
    return t + z * torch.sigmoid(z) * (1 - t * t)


def focal_cost(z, y):
    h = torch.sigmoid(z)
    return y * (1 - h) ** 2 * softplus(-z) + (1 - y) * h**2 * softplus(z)


def focal_delta(z, y):
    h = torch.sigmoid(z)
    return -y * (1 - h) ** 2 * (2 * h * softplus(-z) + 1 - h) + (1 - y) * h**2 * (2 * (1 - h) * softplus(z) + h)


def gain(truth, predicted):
    return np.mean((predicted > 0.3) * np.where(truth == 1, 70, -30))


def adamax_direction(g, memory, step, beta2):
    memory[0] = 0.9 * memory[0] + 0.1 * g
    memory[1] = torch.maximum(beta2 * memory[1], g.abs() + 1e-8)
    return memory[0] / (1 - 0.9**step) / memory[1]


adamax = Optimizer(adamax_direction, memory=2)
mish = Activation(lambda z: z * softplus(z).tanh(), mish_slope)
wave = Activation(torch.sin, torch.cos)
capped = Activation(relu6, lambda z: (z > 0) & (z < 6))
logistic = Activation(torch.sigmoid, lambda a: a * (1 - a))
hyperbola = Activation(lambda z: (1 + z * z).sqrt(), lambda z, a: z / a)
focal = Cost(focal_cost, focal_delta)
log_cosh = Cost(lambda z, y: torch.cosh(z - y).log(), lambda z, y: torch.tanh(z - y))
softmax = Cost(lambda z, y: -(y * z.log_softmax(-2)).sum(-2), lambda z, y: z.softmax(-2) - y)
profit = Metric(gain, higher_is_better=True)
cost = Metric(lambda truth, predicted, sample_weight: np.average(abs(truth - predicted), weights=sample_weight), False)


def misspelt_slope(z):
    return torch.cosine(z)


uncapped = Activation(relu6, lambda z: z > 0)
misspelt = Activation(torch.sin, misspelt_slope)
centred = Activation(lambda z: z - z.mean(), lambda z: 1)
in_place = Activation(torch.relu_, lambda z: z > 0)
rooted = Activation(torch.sqrt, lambda z, a: 0.5 / a)
reversed_sign = Cost(lambda z, y: softplus(z) - y * z, lambda z, y: y - z.sigmoid())
averaged = Cost(lambda z, y: (z - y).square().mean(), lambda z, y: 2 * (z - y))
wrong_axis = Cost(lambda z, y: -y * z.log_softmax(-1), lambda z, y: z.softmax(-1) - y)
