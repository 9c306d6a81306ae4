"""Random numbers have no oracle, so these test their distributions and their order."""

import numpy as np
import pytest
from onnx_builder import Builder, assert_all_close

import ingot

COUNT = 40_000
NOISE = 5 / COUNT**0.5  # Five standard errors, for a deviation of 1.


@pytest.fixture(scope="module")
def model():
    b = Builder()
    x = b.input(np.full(COUNT, 0.3, np.float32))
    outputs = [
        b.RandomUniform(shape=[COUNT], low=-1.0, high=3.0),
        b.RandomUniformLike(x),
        b.RandomNormal(shape=[COUNT], mean=2.0, scale=0.5, seed=7.0),
        b.RandomNormalLike(x),
        b.Bernoulli(x),
        b.Multinomial(np.float32([[0, -np.inf, np.log(3)]]), sample_size=COUNT),
    ]
    return b.model(*outputs), b.feeds


def test_distributions(model):
    wide, unit, shifted, normal, coins, classes = ingot.InferenceSession(model[0]).run(None, model[1])
    for uniform in ((wide + 1) / 4, unit):
        assert uniform.min() >= 0 and uniform.max() < 1
        np.testing.assert_allclose(np.quantile(uniform, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=NOISE / 2)
    for standard in ((shifted - 2) / 0.5, normal):
        np.testing.assert_allclose([standard.mean(), standard.std(), np.mean(standard < 1)], [0, 1, 0.8413], atol=NOISE)
    np.testing.assert_allclose([coins.mean(), *np.bincount(classes[0]) / COUNT], [0.3, 0.25, 0, 0.75], atol=NOISE / 2)


def test_runs_and_layers_are_independent_and_a_reset_repeats_them(model):
    session = ingot.InferenceSession(model[0])
    first, second = session.run(None, model[1]), session.run(None, model[1])
    streams = [*first[:5], *second[:5], np.roll(first[1], 1)]
    np.testing.assert_allclose(np.corrcoef(streams), np.eye(len(streams)), atol=NOISE)
    session.reset_state()
    np.testing.assert_equal(session.run(None, model[1]), first)
    assert_all_close(first[:5], ingot.evaluate(*model)[:5])
