"""Each command: a call of the Python API, whose result is printed."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import kmm
from kmm.base.errors import KmmError
from kmm.base.writing import require_own, write_csv
from kmm.cli.arguments import PUBLISHED_OPTIONS
from kmm.cli.published import published_risk
from kmm.recipe.components import check_names
from kmm.recipe.documents import assignment


def init_command(options: Namespace) -> object:
    return kmm.init(
        options.file,
        options.outcome,
        options.patient,
        kind=options.kind,
        positive=options.positive,
        order=options.order,
        competing=options.competing,
        follow_up=options.follow_up,
        entry=options.entry,
        encoding=options.encoding,
    )


def validate_command(options: Namespace) -> object:
    recipe = _recipe(options)
    findings = kmm.validate(recipe, options.data)
    if options.data is None and "folder" not in recipe.data:
        return "The recipe is valid. Give --data to check and audit the data too."
    read = findings.attrs
    lines = [f"The recipe and its data are valid, with {read['samples']:,} samples."]
    lines += [f"Outcome: {read['outcome']}", f"{read['samples']:,} samples, {read['events']}."]
    for title, counts in (("Excluded:", read["excluded"]), ("Converted or left out in reading:", read["counts"])):
        if counts:
            lines += [title, *(f"{count:>9,}  {what}" for what, count in counts.items())]
    lines += [f"Are there enough patients? {read['size'][0]}", *(f"  {detail}" for detail in read["size"][1:])]
    lines.append("The audit found:" if len(findings) else "The audit found nothing.")
    lines += [f"- {row.input or 'cohort'}: {row.finding}" for row in findings.itertuples()]
    return "\n".join(lines)


def run_command(options: Namespace) -> object:
    job = (options.coordinator, options.hosts, options.host)
    if job != (None, None, None) and (None in job or not 0 <= options.host < options.hosts):
        raise KmmError("Several hosts need all of --coordinator HOST:PORT, --hosts N and --host I, with I below N.")
    result = kmm.run(
        _recipe(options),
        options.data,
        options.out,
        jobs=options.jobs,
        scheduler=options.scheduler,
        devices=options.devices,
        hosts=kmm.Hosts(*job) if options.coordinator else None,
        precision=options.precision,
        overwrite=options.overwrite,
        tensorboard=options.tensorboard,
    )
    return result or "This host has finished. The first host writes the results."


def predict_command(options: Namespace) -> object:
    model = _model(options)
    columns = ",".join(["id", *model.outcome.prediction_columns])
    headers = [columns + spread + flags for spread in ("", ",spread") for flags in ("", ",flags")]
    require_own(out := Path(options.out), *headers)
    risks = model.predict(options.data)
    write_csv(out, risks, private=True)
    return f"{len(risks)} {'risks' if 'risk' in risks else 'predictions'} written to {out}"


def export_command(options: Namespace) -> object:
    from kmm.model.storing import graph_path

    model, out = _model(options), Path(options.out).expanduser()
    model.export(out)
    lines = [f"The model was written to {out} ({out.stat().st_size / 1e6:.1f} MB). It predicts without Keras."]
    if model.preparation.graph is not None:
        lines.append(f"It needs {graph_path(out)} beside it. That file is patient data.")
    return "\n".join(lines)


def embed_command(options: Namespace) -> object:
    from kmm.runs.embedding import write_vectors

    samples = write_vectors(_model(options), options.data, Path(options.out))
    return f"The vectors of {samples} samples were written to {options.out}. They are patient data."


def evaluate_command(options: Namespace) -> object:
    if options.model is None:
        return kmm.evaluate(data=options.data, out=options.out, overwrite=options.overwrite, **published_risk(options))
    if given := [option for option in PUBLISHED_OPTIONS if getattr(options, option[2:].replace("-", "_"))]:
        raise KmmError(f"{given[0]} describes a published risk, which is judged without a model. Give one of the two.")
    return kmm.evaluate(_model(options), options.data, options.out, overwrite=options.overwrite)


def update_command(options: Namespace) -> object:
    return kmm.update(_model(options), options.data, options.out, overwrite=options.overwrite)


def explain_command(options: Namespace) -> object:
    from kmm.cli.effects import largest_effects

    out = options.out and Path(options.out)
    if out and out.suffix.lower() in (".html", ".htm"):
        kmm.explain(_model(options), options.data, options.id, page=out)
        return f"The page was written to {out}. It holds patient data."
    if out:
        header = "input,level,part,risk,without,effect"
        require_own(out, header, f"column,{header}")
    table = kmm.explain(_model(options), options.data, options.id)
    if out:
        write_csv(out, table, private=True)
    return largest_effects(table)


def serve_command(options: Namespace) -> object:
    kmm.serve(_model(options), options.port, options.host)
    return "The server has stopped."


def cohort_command(options: Namespace) -> object:
    from kmm.runs.checking import judging_of, lead_of
    from kmm.runs.tally import events_in_words

    recipe = _recipe(options)
    cohort = kmm.cohort(recipe, options.data, options.out)
    lines = [f"{count:>8} excluded: {reason}" for reason, count in cohort.flow if count]
    kind = "simulated samples" if cohort.simulated else "samples"
    events = events_in_words(judging_of(lead_of(recipe), cohort))
    total = f"{len(cohort)} {kind} of {cohort.samples['patient'].nunique()} patients, {events}"
    return "\n".join([*lines, total, f"Written to {options.out}"])


def list_command(options: Namespace) -> object:
    from kmm.runs.reference import listing

    return listing()


def show_command(options: Namespace) -> object:
    from kmm.runs.reference import describe

    return describe(options.name)


def simulate_command(options: Namespace) -> object:
    settings = dict(map(assignment, options.set))
    folder = kmm.simulate(options.simulator, options.out, options.patients, options.seed, **settings)
    return f"Simulated data written to {folder}. Pass that folder as --data; truth.csv holds the true risks."


def demo_command(options: Namespace) -> object:
    return "\n\n".join(map(repr, kmm.demo(options.out or "kmm-demo")))


def cache_command(options: Namespace) -> object:
    from kmm.base import cache

    if options.clear:
        cache.clear()
    sizes = [f"{size / 1e6:10.1f} MB  {name}" for name, size in cache.usage().items()]
    return "\n".join([f"{cache.root()} (it holds patient data; --clear empties it, and KMM_CACHE moves it)", *sizes])


def _recipe(options: Namespace) -> kmm.Recipe:
    recipe = kmm.Recipe.load(options.recipe).override(options.set)
    check_names(recipe)
    return recipe


def _model(options: Namespace) -> kmm.Model:
    weights = dict(given.partition("=")[::2] for given in options.weights)
    return kmm.load(options.model, weights=weights, overrides=dict(map(assignment, options.set)))
