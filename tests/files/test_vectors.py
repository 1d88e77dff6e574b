import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.toolkit.sources import read_vectors


@pytest.mark.parametrize(
    "content",
    [
        "f10,id,f2\n2,01,1\n,02,\n4,03,3\n",
        'id,embedding\n01,"[1, 2]"\n02,\n03,"[3. 4.]"\n',
        pd.DataFrame({"id": ["01", "02", "03"], "embedding": [[1.0, 2.0], None, [3.0, 4.0]]}),
    ],
)
def test_columns_and_lists_give_the_same_matrix(tmp_path, content):
    path = tmp_path / "vectors"
    path.write_text(content) if isinstance(content, str) else content.to_parquet(path)
    keys, matrix = read_vectors(path, kmm.Vectors(), ["id", "patient"])
    assert keys.to_dict("list") == {"id": ["01", "03"]}
    assert matrix.dtype == np.float32
    assert matrix.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("content", ["id,a,b\n1,1,2\n2,3,4\n3,5,\n", 'id,a\n1,"[1,2]"\n2,"[3,4]"\n3,[5]\n'])
def test_an_incomplete_vector_is_named(tmp_path, content):
    (tmp_path / "vectors.csv").write_text(content)
    with pytest.raises(kmm.KmmError, match="row 4"):
        read_vectors(tmp_path / "vectors.csv", kmm.Vectors(), ["id"])


@pytest.mark.parametrize("rows", [1, 5000])
def test_a_long_parquet_file_keeps_its_order(tmp_path, rows):
    vectors = np.random.default_rng(0).standard_normal((rows, 3), np.float32)
    pd.DataFrame({"id": range(rows), "embedding": list(vectors)}).to_parquet(tmp_path / "vectors", row_group_size=3000)
    np.testing.assert_array_equal(read_vectors(tmp_path / "vectors", kmm.Vectors(), ["id"])[1], vectors)
