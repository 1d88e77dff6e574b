import pandas as pd
import pytest

import kmm

DATA = {"id": "id", "time": "now", "time_unit": "hours"}
WIDE = {"e": kmm.Events(file="wide.csv", columns=["HR", "Lactate", "Culture"])}


@pytest.fixture(autouse=True)
def tables(files):
    files(
        samples="id,now|1,24|2,24|3,24",
        wide="id,time,HR,Lactate,Culture,unused|1,20,90,,,1|1,2,80,<0.5,Positive,1|1,25,99,9,,1|2,3,,,,1|3,24,-1,2.5,,1",
        long="id,time,code,value|1,2,HR,80|1,2,Lactate,<0.5|1,2,Culture,Positive|1,20,HR,90|1,25,HR,99|1,25,Lactate,9"
        "|3,24,Lactate,2.5",
    )


def test_a_wide_file_gives_the_events_of_the_long_one(read):
    wide = read(WIDE, DATA | {"missing": {"HR": -1}})
    long = read({"e": kmm.Events(file="long.csv")}, DATA)
    pd.testing.assert_frame_equal(wide.inputs["e"].frame, long.inputs["e"].frame)
    assert wide.inputs["e"].frame["code"].tolist() == ["culture", "culture//positive", "hr", "lactate", "hr", "lactate"]
    assert wide.inputs["e"].lengths.tolist() == [5, 0, 1]
    assert wide.late == {"e": 2}
    assert wide.counts["e: rows with nothing in them"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, r"no column 'code'.*list those in inputs\.e\.columns"),
        ({"columns": ["HR"], "value": "Lactate"}, "Not both"),
        ({"columns": ["HR", "hr"]}, "twice"),
        ({"columns": ["Lactat"]}, "Did you mean 'Lactate'"),
    ],
)
def test_a_wide_file_is_never_guessed(read, settings, message):
    with pytest.raises(kmm.KmmError, match=message):
        read({"e": kmm.Events(file="wide.csv", **settings)}, DATA)
