from dataclasses import replace

import pandas as pd
import pytest

from invented_evidence import invent_held_out
from kmm.evaluation import discrimination
from kmm.evaluation.observed import Observed
from kmm.report.study import Heading, write_study
from kmm.report.study_tables import Repeat


@pytest.mark.parametrize(("survival", "ranking"), [(False, "auroc"), (True, "c_index")])
def test_variants_are_compared_with_the_lead(tmp_path, survival, ranking):
    lead = invent_held_out(900, survival, repeats=3)
    weak = replace(lead, risks=lead.baselines["Logistic regression"])
    table = write_study(
        tmp_path,
        Heading("ablation", "full", simulated=True),
        [Repeat({"weak": weak, "full": lead, "javascript:<b>": lead})],
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "comparison.csv"), table, check_dtype=False)
    rows = table.set_index("variant")
    assert rows.loc["weak", ranking] == pytest.approx(discrimination.ranking(Observed(lead.labels), weak.risks).value)
    assert rows.loc["weak", "difference"] == pytest.approx(rows.loc["weak", ranking] - rows.loc["full", ranking])
    assert rows.loc["weak", "difference_high"] < 0
    assert rows.loc["full", ["difference", "difference_low", "difference_high"]].tolist() == [0, 0, 0]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The reference beats</p><div><b>weak</b>" in page
    assert 'href="weak/report.html"' in page
    assert 'href="javascript%3A%3Cb%3E/report.html">javascript:&lt;b&gt;<' in page
    assert page.count("<svg") == 3
    assert 'class="simulated"' in page


def test_the_verdict_opens_with_the_sources_warnings(tmp_path):
    variants = dict.fromkeys(["bedside", "later"], invent_held_out(200))
    warnings = {"bedside": ["Deaths count."], "later": ["Deaths count.", "Codes came after discharge."]}
    write_study(tmp_path, Heading("views", "bedside", warnings=warnings), [Repeat(variants)])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("<b>Deaths count. In later: Codes came after discharge.</b>") < page.index("Each variant is")
