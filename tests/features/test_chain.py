from importlib.util import find_spec

import pytest

import kmm
from kmm.features.chain import complete
from kmm.recipe.documents import shipped


@pytest.mark.parametrize(
    ("kind", "prepare", "encode", "expected"),
    [
        ("text", [], ["bilstm"], "words | embedding bilstm"),
        ("text", [], ["bag"], "ngrams | bag"),
        ("text", [], ["bert", "pool"], "bert stack | pool"),
        ("text", [], [{"bert": {"trainable": True}}], "word_pieces | bert"),
        ("table", ["mice"], ["mlp"], "mice scale one_hot | mlp"),
        ("table", [], ["column_embedding"], "scale | column_embedding"),
        ("image", [], ["graphsage"], "densenet stack | graphsage"),
        ("vectors", [], ["densenet", "graphsage"], "stack | graphsage"),
        ("events", [], ["lstm"], "bins | lstm"),
    ],
)
def test_missing_steps_are_filled_in(kind, prepare, encode, expected):
    chain = complete(kind, prepare, encode)
    before = [step.name for step in (chain.frozen, *chain.prepare) if step]
    assert " ".join([*before, "|", *(step.name for step in chain.encode)]) == expected


@pytest.mark.parametrize(
    ("kind", "prepare", "encode", "expected"),
    [
        ("events", [], ["mlp", "graphsage"], "graphsage cannot follow mlp"),
        ("image", [], [{"densenet": {"trainable": True}}, "graphsage"], "cannot follow densenet"),
        ("table", [], ["bert"], "bert reads text"),
        ("table", [], ["embedding"], "embedding takes words"),
        ("text", ["mice"], ["bilstm"], "mice takes table"),
        ("text", [], ["bilstm", "embedding"], "must come first"),
    ],
)
def test_chains_that_do_not_connect_are_refused(kind, prepare, encode, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        complete(kind, prepare, encode)


def test_every_shipped_recipe_is_valid_and_a_graph_encoder_needs_a_graph():
    assert all(kmm.validate(name).empty for name in shipped() if "spektral" not in name or find_spec("spektral"))
    with pytest.raises(kmm.KmmError, match="needs a graph"):
        kmm.validate(kmm.Recipe.load("must/ehr").override({"graph": None}))
