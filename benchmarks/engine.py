"""Training alone, in one process, on rows that are already encoded."""

import numpy as np
import torch
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.measure import LAMBDAS, RATES, interleaved, print_table
from benchmarks.peers.networks import autograd_loop, mlp_classifier, vmapped
from deltasweep import NetworkClassifier
from deltasweep.candidates.encoding import encode
from deltasweep.data.loading import read_training_table
from deltasweep.executors.base import Work
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job, Jobs
from deltasweep.study.loading import load
from deltasweep.study.splitting import split
from deltasweep.training.packing import cores, threads_within

GRID = [(lr, l2_lambda) for lr in RATES for l2_lambda in LAMBDAS]
EPOCHS = 300


def with_threads(count, work):
    def limited():
        with threads_within(count), threadpool_limits(count):
            return work()

    return limited


def at_its_best(work, trial):
    """`work`, on the number of threads with which the shorter `trial` is fastest."""
    seconds, _ = interleaved({count: with_threads(count, trial) for count in {1, cores(Settings())}}, 3)
    return with_threads(min(seconds, key=seconds.get), work)


def trials_of(listed):
    """The pipeline's first two stages, which are not timed here."""
    jobs = Jobs(listed)
    return list(map(split(load(read_training_table, jobs, ()), jobs, ()).trial_of, listed))


def folds_of(rows):
    """For each fold, the final fit first: training rows and labels, then held-out rows and labels."""
    y = torch.tensor(rows.targets[0], dtype=torch.float32)[:, None]
    return [
        (torch.tensor(x[~held]), y[~held], torch.tensor(x[held]), y[held])
        for x, held in zip(rows.x, rows.held_out, strict=True)
    ]


def reference_sweep(repeats):
    jobs = [Job.of({"train": {"lr": lr, "l2_lambda": l2_lambda}, "device": "cpu"}) for lr, l2_lambda in GRID]
    trials = trials_of(jobs)
    rows = encode(trials[0].data, trials[0].settings).arrays
    folds = folds_of(rows)

    # Each returns the cross-validated log loss of every configuration.
    def ours():
        blocks = ThreadExecutor().train(Work(trials))
        return [trial.outcome.metrics["cv_log_loss"] for block in blocks for trial in block]

    def loop(grid=GRID):
        fits = [[autograd_loop(*fold, *point, EPOCHS, n) for n, fold in enumerate(folds)] for point in grid]
        return [np.mean([val_costs[-1] for _, _, val_costs in by_fold[1:]]) for by_fold in fits]

    def scikit_learn(grid=GRID):
        losses = []
        for point in grid:
            fits = [
                mlp_classifier(*point, EPOCHS, n).fit(x.numpy(), y.numpy()[:, 0])
                for n, (x, y, _, _) in enumerate(folds)
            ]
            held_out = zip(fits[1:], folds[1:], strict=True)
            losses.append(np.mean([log_loss(y, fit.predict_proba(x.numpy())) for fit, (_, _, x, y) in held_out]))
        return losses

    def functional(epochs=EPOCHS):
        curves = [vmapped(*fold, *zip(*GRID, strict=True), epochs, n)[1] for n, fold in enumerate(folds)]
        return np.mean([curve[-1] for curve in curves[1:]], 0)

    ours()  # warms up, as the peers do in their trials
    contenders = {
        "deltasweep": ours,
        "autograd loop": at_its_best(loop, lambda: loop(GRID[:1])),
        "`MLPClassifier`": at_its_best(scikit_learn, lambda: scikit_learn(GRID[:2])),
        "`torch.func.vmap`": at_its_best(functional, lambda: functional(50)),
    }
    seconds, losses = interleaved(contenders, repeats)
    networks = len(GRID) * len(folds)
    print_table(
        f"Training alone: the reference sweep's {networks} networks",
        ["", "ms a network", "times ours", "best cv_log_loss", "mean cv_log_loss"],
        [
            [
                name,
                f"{1000 * s / networks:.2f}",
                f"{s / seconds['deltasweep']:.1f}",
                f"{min(losses[name]):.3f}",
                f"{np.mean(losses[name]):.3f}",
            ]
            for name, s in seconds.items()
        ],
    )

    # The products that the derivation needs: two for layer one and three for layer two on each training row,
    # and the forward ones on each held-out row.
    first, second = 2 * 16 * rows.x.shape[2], 2 * 16
    operations = sum(len(x) * (2 * first + 3 * second) + len(held) * (first + second) for x, _, held, _ in folds)
    matrix = torch.randn(4096, 4096)
    peak = 2 * 4096**3 / interleaved({"mm": with_threads(cores(Settings()), lambda: matrix @ matrix)}, 3)[0]["mm"]
    reached = operations * EPOCHS * len(GRID) / seconds["deltasweep"]
    print(f"\nThe engine: {reached / 1e9:.0f} GFLOP/s, {reached / peak:.0%} of torch.mm's {peak / 1e9:.0f}", flush=True)


def one_mini_batch_network(path, repeats, epochs=10, batch_size=200):
    (trial,) = trials_of([Job.of({"data": {"path": str(path), "target": "cardio"}})])
    x, y, x_val, y_val = folds_of(encode(trial.data, trial.settings).arrays)[1]
    # Its penalty is lambda over the rows of a batch, not of the table.
    theirs = mlp_classifier(0.3, batch_size / len(x), epochs, 0, batch_size, shuffle=True)
    ours = NetworkClassifier(epochs=epochs, batch_size=batch_size, device="cpu")

    def estimator(model):
        return model.fit(x.numpy(), y.numpy()[:, 0]).predict_proba(x_val.numpy())

    def loop():
        return autograd_loop(x, y, [], [], 0.3, 1, epochs, 0, batch_size)[0](x_val).sigmoid().detach()

    contenders = {
        "deltasweep": lambda: estimator(ours),
        "autograd loop": at_its_best(loop, loop),
        "`MLPClassifier`": at_its_best(*[lambda: estimator(theirs)] * 2),
    }
    seconds, probabilities = interleaved(contenders, repeats)
    print_table(
        f"One network on {len(x):,} rows of {path.name}: {epochs} epochs in batches of {batch_size}",
        ["", "seconds", "times ours", "held-out log loss"],
        [
            [name, f"{s:.2f}", f"{s / seconds['deltasweep']:.1f}", f"{log_loss(y_val, probabilities[name]):.3f}"]
            for name, s in seconds.items()
        ],
    )
