import numpy as np
import pytest

from invented_records import fitted, restored, saved, texts


def spelled(words, sample):
    names = {code: word for word, code in words.state["words"].items()}
    return " ".join(names.get(code, "?") for code in words.transform(texts([sample])).arrays["words"])


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("english", "The 2 EFFUSIONS;<br />are resolving.", "effus resolv"),
        (
            "english",
            "No pain, without fever; doesn\u2019t cough, can't walk",
            "no pain without fever not cough not walk",
        ),
        ("english", "cafe\u0301 CAF\u00c9\u00a0\ufb01t \u80ba\u708e", "caf\u00e9 caf\u00e9 fit \u80ba\u708e"),
        ("dutch", "Het hart is niet groot, geen vocht en zonder 12 pijn", "hart niet groot geen vocht zonder pijn"),
    ],
)
def test_cleaning(language, text, expected):
    assert spelled(fitted({"words": {"language": language}}, texts([text] * 5)), text) == expected


def test_dutch_is_stemmed_as_dutch():
    words = fitted({"words": {"language": "dutch"}}, texts(["afwijkingen afwijking longen long"] * 5))
    assert len(words.state["words"]) == 2


def test_a_word_needs_five_patients():
    words = fitted("words", texts(["lung"] * 5 + ["jansen"] * 9), [0, 1, 2, 3, 4] + [5] * 9)
    assert "jansen" not in saved(words)
    assert spelled(restored(words), "jansen lung unseen") == "? lung ?"


def test_notes_are_joined_in_order_and_cuts_are_counted():
    words = fitted({"words": {"length": 3}}, texts(["red green blue pink"] * 5))
    assert spelled(words, ["pink red", "blue green"]) == "red blue green"
    prepared = words.transform(texts([None, ["pink red", "blue green"], "12 the", "grey"]))
    assert prepared.lengths.tolist() == [0, 3, 0, 1]
    assert prepared.counts == {
        "words cut from long texts": 1,
        "rare or unseen words pooled": 1,
        "texts with no word left after cleaning": 1,
    }


def test_the_vocabulary_keeps_the_most_shared_words_in_any_order():
    samples = ["red green"] * 5 + ["blue green"] * 5
    for order in (samples, samples[::-1]):
        assert fitted({"words": {"vocabulary": 2}}, texts(order)).state == {"words": {"green": 1, "blue": 2}}


@pytest.mark.parametrize("name", ["words", "ngrams"])
@pytest.mark.parametrize("training", [[], [None], ["..."], ["lung clear"] * 5])
def test_nothing_to_learn_or_to_read(name, training):
    preparer = fitted(name, texts(training))
    assert preparer.transform(texts([None, None])).lengths.tolist() == [0, 0]
    prepared = preparer.transform(texts(["lung clear", "?!"]))
    assert prepared.lengths[1] == 0
    assert all(np.isfinite(array).all() for array in prepared.arrays.values())
