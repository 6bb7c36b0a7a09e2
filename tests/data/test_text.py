"""Free text, names and codes: which columns they are, what is learnt from them, and what must not be."""

import unicodedata
import uuid
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from, model_of, part_of, save
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from support import notices_of, reviews, train

import deltasweep
from deltasweep.data.columns import kind_of, lexicon
from deltasweep.data.columns.base import TrainingRows
from deltasweep.errors import UserError
from deltasweep.portable.columns.text import LONGEST, words_of
from deltasweep.portable.model import Model
from deltasweep.portable.pyfunc import ServedModel
from deltasweep.settings import EncodeSettings

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
TABLE = reviews()
QUICK = {"data.text": "auto", "train.epochs": 40, "split.folds": 3}


@pytest.fixture(scope="module")
def result():
    return train(TABLE, QUICK)


def training_rows(dataset):
    rows = len(dataset.labels)
    return TrainingRows(dataset.schema, dataset.features, dataset.labels[:, None] * 1.0, np.ones(rows), dataset.groups)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  DENT in\r\nA-320's nose!", "dent in a 320 s nose !"),
        (unicodedata.normalize("NFD", "Très Écœurant"), "très écœurant"),
        ("Очень ХОРОШО", "очень хорошо"),
        ("बहुत अच्छा है", "बहुत अच्छा है"),
        ("很好吃，OKです", "很 好 吃 ok で す"),  # noqa: RUF001
        ("５$👍...", "5 $ 👍"),  # noqa: RUF001
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert words_of(text) == words


def test_auto_takes_text_names_and_codes_and_leaves_identifiers_out():
    random, rows = np.random.default_rng(0), range(900)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    columns = {
        "review": reviews(900).review,
        "chinese": ["".join(random.choice(list("很好吃不太难服务快慢"), 9)) for _ in rows],
        "name": [" ".join("".join(random.choice(letters, 5)) for _ in "ab") for _ in rows],
        "diagnosis": [f"K{n // 10}.{n % 10}" for n in random.integers(0, 450, 900)],
        "town": [f"town {n}" for n in random.integers(0, 40, 900)],
        "key": [str(uuid.UUID(bytes=random.bytes(16))) for _ in rows],
        "invoice": [f"INV 2024 {n:05}" for n in rows],
        "customer_id": [f"C{n}" for n in random.integers(0, 450, 900)],
    }
    table = pd.DataFrame(columns).assign(target=random.integers(0, 2, 900))
    found = {column.name: (column.kind, column.optional) for column in dataset_from(table, text="auto").schema.columns}
    assert found == {
        **dict.fromkeys(["review", "chinese", "name"], ("text", True)),
        "diagnosis": ("text", False),  # as categories it was needed, too
        "town": ("category", False),
    }
    plain = dataset_from(table, text=())
    assert list(plain.features) == ["diagnosis", "town"]
    advised = [notice.split("'")[1] for notice in notices_of(plain) if "data.text=" in notice]
    assert advised == ["review", "chinese", "name"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": ["reviews"]}, "data.text names 'reviews'.*Did you mean review"),
        ({"text": ["review"], "categorical": ["Review"]}, "both name 'review'"),
        ({"drop": ["price"], "text": ()}, r"no column left.*data.text=\[review\]"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        dataset_from(TABLE, **settings)


def test_words_are_learnt_by_the_network_and_the_baseline_and_shown(result):
    assert result.metrics["cv_roc_auc"] > 0.8 and result.metrics["test_roc_auc"] > 0.8
    assert result.metrics["baseline_logistic_cv_roc_auc"] > 0.8
    assert result.tables["importance"].column[0] == "review"
    effects = result.tables["words"].set_index("word").effect
    assert set(effects.index[:4]) == {"superb", "lovely", "awful", "broken"}
    assert min(effects["superb"], effects["lovely"]) > 0 > max(effects["awful"], effects["broken"])

    new = pd.DataFrame({"review": ["Superb, so LOVELY.", "awfully broken"], "price": 20})
    explained = result.model.explain(new, top=1)
    assert explained.prediction.tolist() == ["yes", "no"] and set(explained.reason_1) == {"review"}


def test_random_words_and_unique_ids_gain_nothing():
    random = np.random.default_rng(1)
    noise = [" ".join(f"w{n}" for n in random.integers(0, 900, 20)) for _ in range(500)]
    table = pd.DataFrame({"noise": noise, "id": [f"id-{n}" for n in random.permutation(500)]})
    table["target"] = random.integers(0, 2, 500)
    settings = QUICK | {"data.text": ["noise", "id"], "split.test_size": 0}
    result = train(table, settings)
    assert abs(result.metrics["cv_roc_auc"] - 0.5) < 0.08  # three standard errors
    assert np.log(2) - 0.01 < result.metrics["cv_log_loss"] < np.log(2) + 0.06
    assert not [notice for notice in notices_of(result.winners[0].data) if "leak" in notice]


def test_a_training_row_is_scored_as_by_a_ridge_fit_that_never_saw_it(monkeypatch):
    monkeypatch.setattr(lexicon, "_PENALTIES", (3,))
    dataset = dataset_from(TABLE[TABLE.review.notna()], text=["review"], drop=["price"])
    rows, kind = training_rows(dataset), kind_of(dataset.schema.columns[0])
    coding = kind.fit(rows, EncodeSettings())
    known = coding.lexicon

    letter_groups = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4)).build_analyzer()
    x = []
    for words in dataset.features.review.astype(str).str.split():
        pairs, pieces = set(pairwise(words)), letter_groups(" ".join(set(words)))
        has_pair = [tuple(known.words[list(divmod(key, len(known.words)))]) in pairs for key in known.pairs]
        x.append([*known.words.isin(words), *has_pair, *map(pieces.count, known.pieces)])
    x = np.array(x, float)
    x = x * np.sqrt(known.vectors[0]) / np.sqrt(x @ known.vectors[0])[:, None]
    y = dataset.labels - dataset.labels.mean()
    out_of_fold, mean_of_fits = np.zeros(len(y)), np.zeros(len(y))
    for fold in range(5):
        held = rows.inner_folds == fold
        said = Ridge(3, fit_intercept=False).fit(x[~held], y[~held]).predict(x)
        out_of_fold[held] = said[held]
        mean_of_fits += said / 5

    def standardised(scores):
        return (scores - out_of_fold.mean()) / out_of_fold.std()

    own = kind.own_inputs(coding, rows, EncodeSettings())
    np.testing.assert_allclose(own[:, 0], standardised(out_of_fold), atol=0.02)
    np.testing.assert_allclose(coding.inputs(dataset.features)[:, 0], standardised(mean_of_fits), atol=0.02)


def test_a_word_that_gives_the_target_away_is_named():
    assert not [notice for notice in notices_of(dataset_from(TABLE, text="auto")) if "leak" in notice]
    outcome = np.where(TABLE.target == "yes", np.where(TABLE.index % 2, " refunded", " repaid"), "")
    leaky = TABLE.assign(review=TABLE.review.fillna("the") + outcome)
    with pytest.raises(deltasweep.UserError, match=r"'review' alone.*'refunded', 'repaid'") as stopped:
        dataset_from(leaky, text="auto")
    kept = {key.removeprefix("data."): value for key, value in stopped.value.args[-1].items()}
    assert dataset_from(leaky, **kept).schema.columns[0].kind == "text"


def test_a_column_that_auto_brought_in_may_be_absent(result, tmp_path):
    rows = TABLE.head(3)
    as_gaps = result.model.predict(rows.assign(review=None))
    with pytest.warns(UserWarning, match="no column 'review'"):
        pd.testing.assert_frame_equal(result.model.predict(rows[["price"]]), as_gaps)
    served = ServedModel.load(save(result.model, tmp_path)).predict(rows[["price"]])
    assert served.pop("warning").str.contains("absent column: review").all()
    pd.testing.assert_frame_equal(served, as_gaps)

    for settings in ({"text": ["review"]}, {"text": "auto", "drop": ["price"]}):
        with pytest.raises(UserError, match="lacks: 'review'"):
            model_of(dataset_from(TABLE, **settings)).predict(rows[["price"]])


def test_long_cells_and_unknown_words_are_marked(result):
    long = "so " * LONGEST
    assert "first 5,000 characters" in notices_of(dataset_from(TABLE.replace({TABLE.review[1]: long}), text="auto"))[0]
    with pytest.warns(deltasweep.Notice) as warned:
        said = result.model.predict(pd.DataFrame({"review": [long + "awful", long + "superb", "щщщ"], "price": 20}))
    assert said.probability_yes[0] == said.probability_yes[1]
    assert "cuts 2 cells short" in str(warned[0].message) and "knows in 1 row (such as 'щщщ')" in str(warned[1].message)


def test_codes_that_lost_their_zeros_are_refused():
    table = TABLE.assign(postal=[f"0{n % 40:04}" for n in TABLE.index])
    model = model_of(dataset_from(table, text=["postal"]))
    with pytest.raises(UserError, match="arrived as numbers"):
        model.predict(table.astype({"postal": int}))


@pytest.mark.parametrize("cells", [None, "...", "same", [f"{chr(0x4E00 + n)}" for n in range(len(TABLE))]])
def test_a_named_column_with_nothing_to_learn_still_makes_a_model(cells, tmp_path):
    table = TABLE.assign(review=cells)
    dataset = dataset_from(table, text=["review"])
    model = model_of(dataset, [part_of(dataset, flag_gaps=True)])
    predicted = Model.load(save(model, tmp_path)).predict(table)
    assert np.isfinite(predicted.probability_yes).all() and predicted.equals(model.predict(table))


def test_a_gap_is_the_mean_text_even_if_training_had_none():
    dataset = dataset_from(TABLE.dropna(), text=["review"], drop=["price"])
    encoder = part_of(dataset).encoder
    gap = encoder.encode(dataset.schema.features(pd.DataFrame({"review": [None]})))
    np.testing.assert_allclose(gap[0], encoder.encode(dataset.features).mean(0), atol=0.05)


def test_rows_with_no_text_are_no_copies_that_tie_their_groups_together():
    table = TABLE.drop(columns="price").assign(shop=TABLE.index // 40)
    assert len(set(dataset_from(table, "shop", text="auto").groups)) == table.shop.nunique()
