"""Reading each of a recipe's inputs for the samples."""

import kmm
from kmm.toolkit.sources import Long
from kmm_tables.flat import read_flat
from kmm_tables.long import absent, read_long
from kmm_tables.notices import missing_code_notices, require_filled_columns
from kmm_tables.opener import TableOpener
from kmm_tables.samples import Samples
from kmm_tables.tasked import TIME


def read_inputs(samples: Samples, lacking: list[str], opener: TableOpener) -> dict[str, kmm.Records]:
    """Return each input's records. Those that are `lacking` are absent for every sample."""
    read_log, request = samples.read_log, samples.request
    read_log.statements.append("The values in a sample's row are assumed to be known when the prediction is made.")
    inputs = {}
    for name, spec in request.inputs.items():
        if name in lacking:
            inputs[name] = absent(spec, len(samples))
            read_log.count(f"{name}: samples without it, since the data lack it altogether", len(samples))
        elif isinstance(spec, kmm.Table):
            inputs[name] = read_flat(name, spec, samples)
            if request.purpose == "train":
                require_filled_columns(name, spec, inputs[name], samples)
        elif isinstance(spec, Long):
            inputs[name] = read_long(name, spec, samples)
            if notation := opener.close(f"inputs.{name}"):
                if spec.kind == "vectors":  # hundreds of columns, all written alike
                    notation.pop("columns", None)
                read_log.settled[f"inputs.{name}.notation"] = notation
    if request.purpose != "predict":
        read_log.notices += missing_code_notices(samples, inputs)
    if read_log.late and samples.same_day:
        read_log.warnings.append("data.same_day lets in records of the prediction day that may have come later.")
    elif read_log.late and samples.known_times.dtype.kind == "M":
        read_log.statements.append("A record dated at midnight, or with no time of day, counts from that day's end.")
    if (read_log.late or samples.time == TIME) and samples.known_times.dtype.kind != "M":
        read_log.statements.append(f"Times are plain numbers, which count {samples.time_unit} (data.time_unit).")
    return inputs
