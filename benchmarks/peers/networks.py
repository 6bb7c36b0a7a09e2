"""The peers' training: one hidden layer of 16 sigmoids, with both cost curves where the tool can give them."""

import warnings

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy


def new_network(inputs, seed):
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(inputs, 16), nn.Sigmoid(), nn.Linear(16, 1))
    for layer in network[::2]:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return network


def autograd_loop(x, y, x_val, y_val, lr, l2_lambda, epochs, seed, batch_size=None):
    """Returns the network and its two curves. Without validation rows, the second is empty."""
    network, decay = new_network(x.shape[1], seed), l2_lambda / len(x)
    weights, biases = [layer.weight for layer in network[::2]], [layer.bias for layer in network[::2]]
    optimizer = torch.optim.SGD([{"params": weights, "weight_decay": decay}, {"params": biases}], lr)
    train_costs, val_costs = [], []
    for _ in range(epochs):
        batches = [(x, y)]
        if batch_size:
            order = torch.randperm(len(x))
            batches = zip(x[order].split(batch_size), y[order].split(batch_size), strict=True)
        for rows, labels in batches:
            optimizer.zero_grad()
            cost = cross_entropy(network(rows), labels)
            cost.backward()
            optimizer.step()
        with torch.no_grad():
            train_costs.append(cost.item() + decay / 2 * sum(W.square().sum().item() for W in weights))
            if len(x_val):
                val_costs.append(cross_entropy(network(x_val), y_val).item())
    return network, train_costs, val_costs


def mlp_classifier(lr=0.3, l2_lambda=1, epochs=300, seed=0, batch_size=10**9, shuffle=False):
    """It keeps a training curve, but no validation curve."""
    warnings.simplefilter("ignore")  # that it ran all its epochs, and that the batch is the whole table
    return MLPClassifier(
        (16,),
        "logistic",
        solver="sgd",
        momentum=0,
        learning_rate_init=lr,
        alpha=l2_lambda,
        batch_size=batch_size,
        shuffle=shuffle,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=seed,
    )


def vmapped(x, y, x_val, y_val, rates, lambdas, epochs, seed):
    """All configurations of one fold at once, by torch.func. Returns both curves, as (epoch, configuration)."""

    def logits(parameters, rows):
        W1, b1, W2, b2 = parameters
        return torch.sigmoid(rows @ W1.T + b1) @ W2.T + b2

    def costs(parameters, decay):
        cost = cross_entropy(logits(parameters, x), y)
        return cost + decay / 2 * (parameters[0].square().sum() + parameters[2].square().sum())

    step = torch.func.vmap(torch.func.grad_and_value(costs))
    validate = torch.func.vmap(lambda parameters: cross_entropy(logits(parameters, x_val), y_val))
    stack = [p.detach().expand(len(rates), *p.shape).clone() for p in new_network(x.shape[1], seed).parameters()]
    rates, decays = torch.tensor(rates), torch.tensor(lambdas) / len(x)
    train_costs, val_costs = [], []
    for _ in range(epochs):
        gradients, cost = step(stack, decays)
        for parameter, gradient in zip(stack, gradients, strict=True):
            parameter.addcmul_(rates.view(-1, *[1] * (parameter.dim() - 1)), gradient, value=-1)
        train_costs.append(cost.numpy())
        if len(x_val):
            val_costs.append(validate(stack).numpy())
    return np.array(train_costs), np.array(val_costs)
