import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from invented_records import fitted, restored, saved, texts


def matrix(prepared):
    cells = prepared.arrays["weights"], prepared.arrays["terms"], prepared.offsets
    return sparse.csr_array(cells, (len(prepared), prepared.sizes["vocabulary"])).toarray()


def test_it_equals_scikit_learn():
    random = np.random.default_rng(0)
    samples = [", ".join(f"W{n}" for n in random.zipf(1.6, random.integers(1, 30))) for _ in range(150)]
    reference = TfidfVectorizer(ngram_range=(1, 2), min_df=5, sublinear_tf=True).fit(samples[:100])
    ngrams = restored(fitted("ngrams", texts(samples[:100])))
    ours, theirs = matrix(ngrams.transform(texts(samples))), reference.transform(samples).toarray()
    assert len(ngrams.state["idf"]) == theirs.shape[1]
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)
    np.testing.assert_array_equal(matrix(ngrams.transform(texts(samples[120:121]))), ours[120:121])


def test_a_pair_spans_neither_notes_nor_an_unknown_word():
    ngrams = fitted("ngrams", texts(["no pain"] * 5))
    prepared = ngrams.transform(texts(["no pain", ["no", "pain"], "no new pain", "no", "pain", "new"]))
    assert prepared.lengths.tolist() == [3, 2, 2, 1, 1, 0]
    assert prepared.counts == {"rare or unseen words left out": 2, "texts with no known word": 1}


def test_words_and_pairs_need_five_patients():
    ngrams = fitted("ngrams", texts(["no pain"] * 5 + ["pain no jansen"] * 9), [0, 1, 2, 3, 4] + [5] * 9)
    assert "jansen" not in saved(ngrams)
    assert ngrams.transform(texts(["pain no", "no pain"])).lengths.tolist() == [2, 3]


def test_the_bag_has_no_more_rows_than_the_vocabulary_unless_it_was_saved_with_them():
    data = texts([" ".join(f"w{number}" for number in range(150))] * 5)
    ngrams = fitted({"ngrams": {"vocabulary": 100}}, data)
    assert ngrams.transform(data).sizes == {"vocabulary": 100}
    del ngrams.state["rows"]
    assert ngrams.transform(data).sizes == {"vocabulary": 128}
