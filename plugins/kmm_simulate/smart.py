"""An invented SMART cohort."""

from pathlib import Path

import numpy as np
from scipy.special import expit

import kmm
from kmm.toolkit.files import write_csv
from kmm_simulate.smart_reports import reports
from kmm_simulate.smart_table import characteristics
from kmm_simulate.truth import truth_table

HORIZON_DAYS = 3652


@kmm.register("smart")
class Smart(kmm.Simulator):
    """Vascular patients who follow Table 1 of the SMART paper, with gaps and Dutch chest X-ray reports.

    Writes `patients.csv`. The risk of `mace` depends on `age`, `pad` and `aaa`, on heart failure in the `report`, and
    on `diabetes` together with a calcified aorta in the `report`. `noise_report` is independent of everything.
    `followup_days` and `event` hold the same outcome with censoring.

    About 24.7% have the outcome, and the true risk's AUROC is about 0.92. The log-odds rise by 0.015 a year, 4.15 for
    each history and 4.6 for each finding, which other reports deny in the same words. The true risk is that by day
    3,652. Measurements have gaps, and glucose's lower quartile is 5.2, not the printed 2.6.

    Example:
        >>> import kmm
        >>> import pandas as pd
        >>> folder = kmm.simulate("smart", "simulated", patients=20)
        >>> len(pd.read_csv(folder / "patients.csv"))
        20
    """

    patients = 5603
    demo = ("smart", 1200, {"train.epochs": 5, "evaluate.holdout": 0.25})

    def write(self, folder: Path, patients: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        table = characteristics(rng, patients)
        table.insert(0, "patient_id", np.arange(1, patients + 1))
        age = table["age"].to_numpy(float)
        pad, aaa, diabetes = table[["pad", "aaa", "diabetes"]].to_numpy(bool).T

        # Only a finding that a report states counts, so that the files hold all there is to know.
        reported = rng.random(patients) > 0.02
        failure = reported & (rng.random(patients) < expit(-2.6 + 0.02 * (age - 56)))
        calcified = reported & (rng.random(patients) < expit(-0.75 + 0.03 * (age - 56)))
        table["report"] = np.where(reported, reports(rng, failure, calcified), "")
        table["noise_report"] = reports(rng, rng.random(patients) < 0.08, rng.random(patients) < 0.37)

        terms = {
            "intercept": -3.08,
            "age": 0.015 * (age - 56),
            "pad": np.where(pad, 4.15, 0),
            "aaa": np.where(aaa, 4.15, 0),
            "report_heart_failure": np.where(failure, 4.6, 0),
            "diabetes_x_report_calcification": np.where(diabetes & calcified, 4.6, 0),
        }
        truth = truth_table(table["patient_id"].to_numpy(), terms)

        # A constant hazard, under which the event comes within the horizon with exactly the true risk.
        days = HORIZON_DAYS * rng.exponential(size=patients) / -np.log1p(-truth["risk"].to_numpy())
        followed = np.minimum(rng.uniform(180, 1.5 * HORIZON_DAYS, patients), HORIZON_DAYS)
        table["mace"] = (days <= HORIZON_DAYS).astype(int)
        table["followup_days"] = np.ceil(np.minimum(days, followed)).astype(int)
        table["event"] = (days <= followed).astype(int)
        write_csv(folder / "patients.csv", table)
        write_csv(folder / "truth.csv", truth)
