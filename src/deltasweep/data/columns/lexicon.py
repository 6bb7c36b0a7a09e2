"""Learns a text column's lexicon: which terms count, what they say of the target, and which occur together."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, cg
from scipy.special import ndtri

from deltasweep.data.columns.base import TrainingRows
from deltasweep.portable.columns.text import Index, Lexicon, Links, Tokens

_MOST_TERMS = 15_000  # of words, of pairs and of pieces
_MOST_SCORES = 40  # classes that get a score of their own
_TOPICS = 12
_PAIR_WEIGHT, _PIECE_WEIGHT = 0.7, 0.4  # beside a word's
_PENALTIES = (10, 3, 1, 0.3, 0.1)

Matrix = NDArray[np.float32]


class FittedLexicon(NamedTuple):
    lexicon: Lexicon
    sums: Matrix  # of the training rows. Each row's scores come from a fit that did not see its target.
    lengths: Index
    scores: int


def learn_lexicon(texts: pd.Series, rows: TrainingRows, min_count: int) -> FittedLexicon:
    terms = Tokens(texts.astype(object).fillna("").tolist())
    lexicon = _common_terms(terms, min_count)
    weights = np.sqrt(lexicon.vectors[0])
    if not len(weights):
        return FittedLexicon(lexicon, np.zeros((len(texts), 0), np.float32), terms.lengths, 0)
    x = _tf_idf(terms, lexicon)
    coefficients, scores = _ridge_out_of_fold(x, rows)
    topics = _topics(x)
    vectors = np.vstack([lexicon.vectors, coefficients.T * weights, topics.T * weights])
    sums = np.hstack([scores, x @ topics])
    return FittedLexicon(replace(lexicon, vectors=vectors), sums, terms.lengths, scores.shape[1])


def holdings(links: Links, holders: int, held: int) -> sparse.csr_array:
    """The links as a matrix of ones. Those to -1 are left out."""
    known = links.held >= 0
    ones = np.ones(np.count_nonzero(known), np.float32)
    return sparse.csr_array((ones, (links.holders[known], links.held[known])), (holders, held))


def _common_terms(terms: Tokens, min_count: int) -> Lexicon:
    """Those of at least `min_count` rows. The rarer a term, the more it weighs."""
    word_rows = np.bincount(terms.word_links.held, minlength=len(terms.words))
    words = _commonest(word_rows, min_count)
    place = pd.Index(words).get_indexer(np.arange(len(terms.words)))
    firsts, seconds = place[terms.firsts], place[terms.seconds]
    pair_rows = np.bincount(terms.pair_links.held, minlength=len(firsts)) * ((firsts >= 0) & (seconds >= 0))
    pairs = _commonest(pair_rows, min_count)

    piece_rows = _rows_with_each_piece(terms)
    pieces = _commonest(piece_rows, min_count)

    counts = np.concatenate([word_rows[words], pair_rows[pairs], piece_rows[pieces]])
    factors = np.repeat([1, _PAIR_WEIGHT, _PIECE_WEIGHT], [len(words), len(pairs), len(pieces)])
    weights = factors * (1 + np.log(len(terms.lengths) / counts))
    keys = firsts[pairs].astype(np.int64) * len(words) + seconds[pairs]
    squares = (weights[None] ** 2).astype(np.float32)
    return Lexicon(terms.words[words], keys, terms.pieces[pieces], squares)


def _rows_with_each_piece(terms: Tokens) -> Index:
    """Some rows at a time, since a text has ten times as many pieces as words."""
    words = holdings(terms.word_links, len(terms.lengths), len(terms.words))
    pieces = holdings(terms.piece_links, len(terms.words), len(terms.pieces))
    counts = np.zeros(len(terms.pieces), np.int64)
    for start in range(0, words.shape[0], 1000):
        counts += np.bincount((words[start : start + 1000] @ pieces).indices, minlength=len(counts))
    return counts


def _commonest(rows: Index, min_count: int) -> Index:
    order = np.argsort(-rows, kind="stable")[:_MOST_TERMS]
    return order[rows[order] >= min_count]


def _tf_idf(terms: Tokens, lexicon: Lexicon) -> LinearOperator:
    """Shape (row, term), as a product that is never multiplied out: rows hold words, and words hold pieces."""
    words, pairs, pieces = lexicon.places(terms)
    rows, size = len(terms.lengths), lexicon.vectors.shape[1]
    in_words = holdings(Links(np.arange(len(words)), words), len(words), size)
    in_words += holdings(Links(terms.piece_links.holders, pieces[terms.piece_links.held]), len(words), size)
    right = sparse.vstack([in_words, sparse.eye_array(size, dtype=np.float32)], format="csr")
    pairs_in_rows = holdings(Links(terms.pair_links.holders, pairs[terms.pair_links.held]), rows, size)
    left = sparse.hstack([holdings(terms.word_links, rows, len(words)), pairs_in_rows], format="csr")

    squares = lexicon.vectors[0]
    lengths = np.sqrt(np.maximum(left @ (right @ squares), 1))
    left, right = sparse.diags_array(1 / lengths) @ left, right @ sparse.diags_array(np.sqrt(squares))
    return aslinearoperator(left) @ aslinearoperator(right)


def _ridge_out_of_fold(x: LinearOperator, rows: TrainingRows) -> tuple[Matrix, Matrix]:
    """The mean coefficients of a fit for each inner fold, and each row's scores by the fit that left it out.

    The penalty falls as long as that lowers the error of those scores. Words that say nothing get no score.
    """
    y, folds = _normal_scores(rows.targets), rows.inner_folds
    weights = (rows.weights / rows.weights.mean()).astype(np.float32)
    fits = int(folds.max()) + 1
    seen = (folds[:, None] != np.arange(fits)) * weights[:, None]  # (row, fit)

    coefficients, scores = np.zeros((x.shape[1], fits, y.shape[1]), np.float32), np.zeros_like(y)
    for penalty in _PENALTIES:
        tried = _ridge(x, y, seen, penalty, start=coefficients)
        its_scores = _times(x, tried)[np.arange(len(y)), folds]
        if (weights @ (y - its_scores) ** 2).sum() >= (weights @ (y - scores) ** 2).sum():
            break
        coefficients, scores = tried, its_scores
    return coefficients.mean(1), scores


def _normal_scores(targets: NDArray[np.float64]) -> Matrix:
    """By their ranks, so that a few huge values do not decide what a word means."""
    widest_first = np.argsort(-targets.std(0), kind="stable")[:_MOST_SCORES]
    ranks = pd.DataFrame(targets[:, widest_first]).rank().to_numpy()
    scores: Matrix = ndtri(ranks / (len(ranks) + 1)).astype(np.float32)
    scores -= scores.mean(0)
    return scores


def _ridge(x: LinearOperator, y: Matrix, seen: Matrix, penalty: float, start: Matrix) -> Matrix:
    """Shape (term, fit, target). All are solved as one system, so that each pass over the words serves them all."""

    def left_side(flat: Matrix) -> Matrix:
        predicted = _times(x, flat.reshape(start.shape))
        return _times(x.H, seen[:, :, None] * predicted).ravel() + penalty * flat

    system = LinearOperator((start.size, start.size), left_side, dtype=np.float32)
    right_side = _times(x.H, seen[:, :, None] * y[:, None]).ravel()
    solution: Matrix = cg(system, right_side, start.ravel(), rtol=0.003, maxiter=20)[0]
    return solution.reshape(start.shape)


def _times(x: LinearOperator, stack: Matrix) -> Matrix:
    product: Matrix = x @ stack.reshape(len(stack), -1)
    return product.reshape(-1, *stack.shape[1:])


def _topics(x: LinearOperator) -> Matrix:
    """Shape (term, topic): about the first singular vectors, by power iteration from a fixed start."""
    basis = np.random.default_rng(0).standard_normal((x.shape[1], 2 * _TOPICS), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(x.H @ (x @ basis)).Q
    _, sizes, rotation = np.linalg.svd(x @ basis, full_matrices=False)
    topics: Matrix = basis @ rotation[sizes > 1e-3 * sizes[0]][:_TOPICS].T
    return topics
