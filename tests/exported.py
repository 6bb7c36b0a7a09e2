"""Runs exported models as their users do: in onnxruntime, and in Chromium."""

from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
import pandas as pd


def onnx_session(content):
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def onnx_predictions(content, rows):
    """The rows' columns are in the order of the inputs."""
    session = onnx_session(content)
    feed = {}
    for wanted, (_, cells) in zip(session.get_inputs(), rows.items(), strict=True):
        is_text = wanted.type == "tensor(string)"
        feed[wanted.name] = cells.fillna("").to_numpy(object) if is_text else cells.to_numpy(float)
    names = [output.name for output in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, feed), strict=True)))


def assert_same(found, expected):
    if "warning" not in expected:
        found = found.drop(columns="warning", errors="ignore")
    assert list(found.columns) == list(expected.columns)
    for name in expected:
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-6, atol=1e-9, err_msg=name)
        else:
            assert found[name].tolist() == expected[name].tolist()


@contextmanager
def opened(browser, path, **context):
    """The page, offline. It must request nothing but itself, and log no error."""
    page = browser.new_page(offline=True, **context)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert requests == [path.as_uri()] and not errors, (requests, errors)


_ENTER_ROWS = """rows => rows.map(row => {
    for (const label of document.querySelectorAll("label")) {
        const control = label.control, cell = row[label.dataset.column];
        if (control.options) {
            const listed = [...control.options].find(option => option.text === (cell || "(not known)"));
            control.value = (listed ?? [...control.options].at(-1)).value;
        } else {
            control.value = cell;
        }
        control.dispatchEvent(new Event("input", {bubbles: true}));
    }
    const values = [...document.querySelectorAll("#result data")].map(datum => Number(datum.value));
    return [document.querySelector(".headline").textContent, values];
})"""


def assert_page_predicts(page, rows, expected):
    cells = rows.astype(str).fillna("").to_dict("records")
    headlines, values = zip(*page.evaluate(_ENTER_ROWS, cells), strict=True)
    if "prediction_low" not in expected:
        assert list(headlines) == expected.prediction.astype(str).tolist()
        expected = expected.drop(columns="prediction")
    np.testing.assert_allclose(values, expected.dropna(axis=1), rtol=1e-6, atol=1e-9)
