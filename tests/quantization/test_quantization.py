import numpy as np
import pytest
from scipy.cluster.vq import vq
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from physiohmm.models.encoder import codewords_for
from physiohmm.quantization.codebook import Codebook, fit_kmeans
from physiohmm.quantization.lvq import refine_by_lvq
from physiohmm.quantization.projection import fit_discriminants, fit_scaling


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_nearest_codeword_equals_scipy(rng, offset):
    vectors, values = rng.normal(size=(20, 3)), rng.normal(size=(5000, 3))
    expected = vq(values, vectors)[0]
    values[7, 1], expected[7] = np.nan, -1
    assert (Codebook(vectors + offset)(values + offset) == expected).all()


def test_kmeans_finds_clusters_and_never_more_than_there_are(rng):
    centres = np.array([[-5.0, 0], [0, 5], [5, 0]])
    values = np.repeat(centres, 300, axis=0)
    noisy = values + rng.normal(size=values.shape) / 2
    np.testing.assert_allclose(fit_kmeans(noisy, 3, rng).vectors, centres, atol=0.1)
    np.testing.assert_array_equal(fit_kmeans(values, 8, rng).vectors, centres)


def test_kmeans_is_as_good_as_that_of_scikit_learn(rng):
    values = np.repeat(rng.normal(size=(1500, 4)) ** 3, rng.integers(1, 4, 1500), axis=0)
    error = fit_kmeans(values, 32, rng).distances(values).min(axis=1).sum()
    assert error == pytest.approx(KMeans(32, random_state=0).fit(values).inertia_, rel=0.06)


def test_lvq_moves_the_border_to_where_the_labels_change(rng):
    values = rng.uniform(0, 1, (2000, 1))
    labels = (values[:, 0] > 0.35).astype(int)
    plain = fit_kmeans(values, 2, rng)
    assert (plain(values) == labels).mean() < 0.9
    assert (refine_by_lvq(plain, values, labels, rng)(values) == labels).mean() > 0.97


def test_discriminants_equal_scikit_learn(rng):
    labels = rng.integers(3, size=3000)
    values = (rng.normal(size=(3, 5))[labels] + rng.normal(size=(3000, 5))) @ rng.normal(
        size=(5, 5)
    )
    ours = fit_discriminants(values, labels, 0.0)(values)
    theirs = LinearDiscriminantAnalysis().fit_transform(values, labels)
    np.testing.assert_allclose(abs(ours), abs(theirs), atol=0.01)


def test_scaling_ignores_an_outlier_a_constant_and_what_is_missing(rng):
    values = np.column_stack([rng.normal(size=500), np.ones(500), np.full(500, np.nan)])
    values[0, 0] = 1e12
    scaled = fit_scaling(values)(np.array([[1.0, 5, 5], [np.nan, 1, 1], [np.nan] * 3]))
    np.testing.assert_allclose(scaled, [[1, 0, 0], [0, 0, 0], [np.nan] * 3], atol=0.1)


def test_codebooks_grow_with_the_data():
    assert [codewords_for(n) for n in (20, 1100, 176_000, 10**7)] == [8, 32, 256, 256]
