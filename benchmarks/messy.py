"""`experiment=tuned` on tables with dates, free text and codes, beside boosted trees behind skrub's coding.

Each contender has one thread, and its CPU time is measured, so the figures also hold on a busy machine.
"""

import string

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.held_out import Table, geometric_mean, loss_cells, means, ours, runs_of
from benchmarks.measure import DELTASWEEP, print_table, run
from benchmarks.peers.trees import BEHIND_SKRUB
from deltasweep.checks.leaks import giveaways
from deltasweep.data.loading import load
from deltasweep.data.reading.table import table_of
from deltasweep.settings import DataSettings, Settings

HAS_CLASSES = {"bird_strikes": True, "spam": True, "artworks": False, "hotel_rates": False, "weather": False}


def _tuned(X, *rest):
    """The peers learn from the artists' names, which `auto` would leave out."""
    return ours(X, *rest, settings={"threads": 1} | ({"data.text": list(X)} if "artist" in X else {}))


def against_skrub(folder, splits, tables, cache):
    """`cache` is a CSV file of the peers' results, which are measured only where it lacks them."""
    tables = [Table(folder / f"{name}.csv", HAS_CLASSES[name]) for name in tables or HAS_CLASSES]
    with threadpool_limits(1):
        tuned = runs_of({"tuned": _tuned}, tables, splits)
        runs = pd.concat([tuned, runs_of(BEHIND_SKRUB, tables, splits, cache)])

    losses, cpu = means(runs), means(runs, "cpu")
    behind = losses.tuned / losses[list(BEHIND_SKRUB)].min(axis=1) - 1
    rows = [
        [table, *loss_cells(row), f"{behind[table]:+.1%}", *(f"{seconds:.1f}" for seconds in cpu.loc[table])]
        for table, row in losses.iterrows()
    ]
    header = ["", *losses, "over the better peer", *(f"{name} CPU s" for name in cpu)]
    print_table(f"Log loss or RMSE, the mean of {splits} splits", header, rows)
    rows = [
        [peer, f"{geometric_mean(losses.tuned / losses[peer]):.3f}", f"{cpu.tuned.sum() / cpu[peer].sum():.2f}"]
        for peer in BEHIND_SKRUB
    ]
    print_table("tuned over each peer", ["", "loss, as a geometric mean", "CPU time, in all"], rows)


def made_up_texts(random, rows, length, vocabulary):
    """Texts whose words follow Zipf's law, and for each the places of its words in the vocabulary."""
    letters = np.array(list(string.ascii_lowercase))
    words = np.array(["".join(random.choice(letters, random.integers(3, 10))) for _ in range(vocabulary)], object)
    shares = 1 / np.arange(1, vocabulary + 1)
    places = random.choice(vocabulary, (rows, length), p=shares / shares.sum())
    return [" ".join(words[row]) for row in places], places


def many_words(scratch):
    """A whole command on 100,000 texts of 50 words. One word in twenty sways the class."""
    random = np.random.default_rng(0)
    texts, places = made_up_texts(random, 100_000, 50, 50_000)
    sway = random.normal(size=50_000) * (random.random(50_000) < 0.05)
    logits = sway[places].sum(1) + random.logistic(size=len(texts)) / 2
    pd.DataFrame({"review": texts, "target": logits > np.median(logits)}).to_csv(scratch / "texts.csv", index=False)
    usage = run([DELTASWEEP, "train", "experiment=tuned", f"data.path={scratch / 'texts.csv'}"], scratch / "texts")
    print_table("tuned on 100,000 texts of 50 words", ["s", "MB"], [[f"{each:,.0f}" for each in usage]])


def give_away_words(tables=100):
    """How often the guard names a word: in random texts, and after one is added to every positive row."""
    random, settings = np.random.default_rng(0), DataSettings(text=["review"])

    def is_named(texts, labels):
        dataset = load(table_of(pd.DataFrame({"review": texts, "target": labels}), settings), settings)
        return any("words" in finding.values for finding in giveaways(dataset, Settings(settings)))

    rows = []
    for size, positives in [(40, 20), (300, 150), (300, 8)]:
        found = []
        for _ in range(tables):
            texts, _ = made_up_texts(random, size, 20, 300)
            labels = random.permutation(size) < positives
            leaky = [text + " refund" * int(label) for text, label in zip(texts, labels, strict=True)]
            found.append([is_named(texts, labels), is_named(leaky, labels)])
        rows.append([f"{positives} of {size} rows", *(f"{share:.1%}" for share in np.mean(found, 0))])
    print_table(f"A word gives the target away, in {tables} tables", ["positive", "false alarms", "found"], rows)
