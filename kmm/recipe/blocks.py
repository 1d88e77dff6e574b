"""The `graph`, `train` and `evaluate` blocks."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kmm.recipe.component import Block, Positive, Rate, Size
from kmm.recipe.inputs import Components, Names
from kmm.recipe.threshold import Threshold

Share = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]

# Keys of one block that rule each other out. Setting one drops the others that a recipe inherited.
ALTERNATIVES = {"evaluate": ("folds", "holdout", "split", "site", "time"), "graph": ("threshold", "top_share")}


class Graph(Block):
    """Which training samples of other patients are a sample's neighbours.

    The kernel's width and the top share come from a seeded sample of training pairs. Above 5,000 distinct feature rows,
    a sample keeps the nearest 50, searched among at most 16,384, and the report counts that.

    Args:
        features: The columns that distance is measured on, or `own` for each input's own prepared values.
        top_share: Keep this share of all pairs, the most alike, with every tie.
        threshold: Keep the pairs whose Gaussian kernel is at least this, instead.
        nearest: Keep at most this many of the nearest distinct feature rows for each sample.
        weighted: Weight the neighbours' mean by the kernel.

    Example:
        >>> import kmm
        >>> kmm.Graph(features=["age", "sex"], nearest=20).to_plain()
        {'features': ['age', 'sex'], 'nearest': 20}
    """

    features: Literal["own"] | Names = "own"
    top_share: Annotated[float, Field(gt=0, le=1)] | None = 0.01
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    nearest: Size | None = None
    weighted: bool = False


class Train(Block):
    """How the network is fitted. A setting that is left out may be chosen from the cohort's size and kinds.

    Args:
        epochs: The most passes over the training samples.
        patience: Stop after this many epochs without a better validation loss. `null` never stops.
        keep: Whose weights are kept: the `best` epoch's by validation loss, or the `last`. By default the best, unless
            `patience` is `null`.
        batch_size: Samples in a step, over all devices together.
        learning_rate: Adam's step size.
        pretrained_rate: The step size inside a fine-tuned encoder, in place of `learning_rate`.
        warmup: The step sizes rise evenly from zero over this many batches.
        clip: Shorten a batch's whole gradient to this length, if it is longer.
        schedule: `cosine` lowers the step size to zero over `epochs`.
        weight_decay: Decoupled decay of the weights. Like `l2`, it spares a fine-tuned encoder's.
        l2: Coupled decay: this multiple of each weight is added to its gradient.
        positive_weight: The loss's weight on samples with the event. Risks are corrected for it. Time to event
            takes none.
        input_dropout: The chance that a training sample is shown without one of its inputs.
        average: Score and keep a moving average of the weights, over about this many epochs and at most a quarter
            of `epochs`.
        validation: The share of the training side's patients that choose the epoch, calibration and blend.
        bags: Fit each learner this many times, with other validation patients each time, and average the fits. The fits
            share one set of preparers, which therefore sees validation patients, though never held-out ones.
        calibrate: Recalibrate the network on the validation patients. Other learners and a blend always are.
        blend: In place of `learners`: `false` is the network alone, and `true` blends it with the baselines.
        seed: Seeds the validation patients, the weights, the batches and dropout.

    Example:
        >>> import kmm
        >>> train = kmm.Train(epochs=20, learning_rate=0.01)
        >>> kmm.Recipe.load("recipe.yaml").override({"train": train}).train.epochs
        20
    """

    epochs: Size = 60
    patience: Size | None = 4
    keep: Literal["best", "last"] | None = None
    batch_size: Size = 64
    learning_rate: Positive = 0.001
    pretrained_rate: Positive | None = None
    warmup: Annotated[int, Field(ge=0)] = 0
    clip: Positive | None = None
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    l2: Annotated[float, Field(ge=0)] = 0.0
    positive_weight: Positive = 1.0
    input_dropout: Rate = 0.0
    average: Positive | None = None
    validation: Share = 0.2
    bags: Annotated[int, Field(ge=1, le=50)] = 1
    calibrate: bool = True
    blend: bool | None = None
    seed: Seed = 0

    @property
    def keeps_best(self) -> bool:
        return self.keep == "best" if self.keep else self.patience is not None


class Evaluate(Block):
    """Which samples are held out, and what is reported on them.

    With no scheme given there are five folds or, from 50,000 samples, a fifth of the patients is held out.

    Args:
        folds: This many stratified folds of patients.
        holdout: One stratified split that holds out this share of the patients.
        split: A column whose values are `train`, `validation` (optional) and `test`.
        site: A column of sites, each held out in turn. A patient of that site is not trained on at any other. A site
            with under five events, or without, counts only in observed/expected (no events as half of one); one of
            under five patients, or ten for an amount, is neither named nor summarised. Two sites give no prediction
            interval.
        time: A column of dates or numbers. Samples from `test_from` on are held out; by default the latest fifth. A
            patient first seen earlier is only trained on, and their later samples are unused and counted.
        test_from: See `time`.
        repeats: Run all of it this many times, with other folds and seeds. Metrics are then means over the repeats.
            Repeat `r` adds `r` to both seeds. Curves, counts and reliance are the first repeat's, and the saved model
            does not change.
        baselines: `true` for those that suit the outcome, `false` for none, or a list. A list of clinical scores alone
            adds to the usual ones.
        threshold: The risk from which a sample is flagged: a number; `prevalence`, the share with the event on the
            training side; `{sensitivity: 0.9}`, the highest that reaches this on the validation patients; or `f1`, the
            best F1 on them. A list of numbers makes risk groups, and its first flags. The two chosen on validation
            patients lie halfway between two risks, and give way to the prevalence if those patients are of one class.
            An amount has no threshold.
        subgroups: Columns whose groups get their own metrics. Dates, and numbers with over six values, are banded at
            their quartiles. Missing values are a group, and categories beyond the twelve largest are pooled. By
            default, the inputs that are named for sex, age, race and ethnicity.
        subsets: Columns of 0 and 1. The result on the samples with 1 is shown beside the main one.
        explain: Measure how much the fitted model relies on each input and variable. It takes at most 3,000 samples,
            and in each fold the 100 columns of a table (25 if it has over 1,000) and 25 codes of events that go most
            with the risk. Any other counts as having no effect in that fold. The partial dependence of up to six comes
            from the same exchanges.
        seed: Seeds the held-out patients and the intervals.

    Example:
        >>> import kmm
        >>> by_site = kmm.Evaluate(site="site", subgroups=["sex"])
        >>> kmm.Recipe.load("recipe.yaml").override({"evaluate": by_site}).evaluate.to_plain()
        {'site': 'site', 'baselines': False, 'subgroups': ['sex']}
    """

    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    holdout: Share | None = None
    split: str | None = None
    site: str | None = None
    time: str | None = None
    test_from: str | None = None
    repeats: Annotated[Size, Field(le=100)] = 1
    baselines: bool | Components = True
    threshold: Threshold = "prevalence"
    subgroups: Names = ()
    subsets: Names = ()
    explain: bool = True
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        given = [name for name in ALTERNATIVES["evaluate"] if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"has both {' and '.join(given)}; keep one way of holding samples out")
        if self.test_from is not None and self.time is None:
            raise ValueError("has test_from but no time column; add time: COLUMN")
        return self
