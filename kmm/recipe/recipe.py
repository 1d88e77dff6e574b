"""The recipe."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from kmm.base.errors import KmmError, suggest
from kmm.base.plugin import Plugin
from kmm.base.writing import write_text
from kmm.recipe import documents, parts
from kmm.recipe.blocks import Evaluate, Graph, Train
from kmm.recipe.component import Component, plain
from kmm.recipe.documents import Document
from kmm.recipe.inputs import Input
from kmm.recipe.merging import as_layer, merge, override_study, variant_of
from kmm.recipe.tuning import Tune

KEYS = (
    "name",
    "data",
    "outcome",
    "inputs",
    "graph",
    "fusion",
    "learners",
    "train",
    "tune",
    "evaluate",
    "checks",
    "variants",
    "lead",
)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Recipe:
    """What to read, how to encode and fuse it, and how to train and evaluate. It cannot be changed once made.

    Each argument takes the typed object or what the YAML would hold.

    In YAML, only `true` and `false` are booleans, so `no`, `010` and dates stay text; `1e-3` is a number, and no key
    may repeat. A recipe names registered plugins, never import paths. It may have 32 MiB, 2,000,000 values, 32 levels,
    and `extends` 32 deep.

    Args:
        name: What the run's folder and its report are called.
        data: A source, or its settings with `source` (`tables` by default) and `folder`, where relative paths start.
        outcome: An outcome, or its settings with `kind` (`binary` by default).
        inputs: Each input by its name: a `Table`, `Text`, `Image`, `Events` or `Vectors`.
        graph: Which samples are neighbours, for the encoders that ask.
        fusion: What joins the encoded inputs in the network.
        learners: What the model is made of, such as `["logistic"]`. By default, the network and the baselines.
        train: How the model is fitted.
        tune: Searches for better settings, inside each training side.
        evaluate: Which samples are held out, and what is reported.
        checks: What the saved model does with new data that are unlike its training data: `refuse` them, or score
            them and `flag` the rows.
        variants: Makes this a study: overrides by name, all run on the same folds. `without_each_input` and
            `without_each_column` stand for the whole model and a variant that leaves out each in turn. A variant that
            `extends` a recipe takes only what that adds to the study's own parents, so the study's data reach every
            variant; in Python, that needs `from_dict`. An encoder given by name alone keeps the study's settings.
        lead: The variant that the others are compared with; by default the first.

    Raises:
        KmmError: With a problem for every key and value that is wrong.

    Example:
        >>> import kmm
        >>> recipe = kmm.Recipe(
        ...     data={"samples": "patients.csv"},
        ...     outcome={"column": "died"},
        ...     inputs={"clinical": kmm.Table(columns=["age", "sex"])},
        ...     train=kmm.Train(epochs=20),
        ... )
        >>> recipe.inputs["clinical"].columns
        ('age', 'sex')
    """

    name: str
    data: Mapping[str, Any]
    outcome: Mapping[str, Any]
    inputs: Mapping[str, Input]
    graph: Graph | None
    fusion: Component | None
    learners: tuple[Component, ...] | None
    train: Train
    tune: Tune | None
    evaluate: Evaluate
    checks: str
    variants: Mapping[str, tuple[Mapping[str, Any], ...]]
    lead: str | None

    def __init__(
        self,
        *,
        outcome: Plugin | Mapping[str, Any],
        inputs: Mapping[str, Input | Mapping[str, Any]],
        name: str = "model",
        data: Plugin | Mapping[str, Any] | None = None,
        graph: Graph | Mapping[str, Any] | None = None,
        fusion: Plugin | Component | str | Mapping[str, Any] | None = None,
        learners: Iterable[Plugin | Component | str | Mapping[str, Any]] | None = None,
        train: Train | Mapping[str, Any] | None = None,
        tune: Tune | Mapping[str, Any] | None = None,
        evaluate: Evaluate | Mapping[str, Any] | None = None,
        checks: Literal["refuse", "flag"] | None = None,
        variants: Mapping[str, Any] | str | None = None,
        lead: str | None = None,
    ) -> None:
        problems: list[str] = []
        vars(self).update(
            name="model" if name is None else str(name),
            data=parts.flat("data", data or {}, "source", "tables", problems),
            outcome=parts.flat("outcome", outcome, "kind", "binary", problems),
            inputs=parts.inputs(inputs, problems),
            graph=None if graph is None else parts.block("graph", Graph, graph, problems),
            fusion=parts.fusion(fusion, problems),
            learners=parts.learners(learners, problems),
            train=parts.block("train", Train, train or {}, problems),
            tune=None if tune is None else parts.block("tune", Tune, tune, problems),
            evaluate=parts.block("evaluate", Evaluate, evaluate or {}, problems),
            checks=checks or "refuse",
            lead=lead,
        )
        if isinstance(variants, str):
            variants = parts.named_study(variants, self.inputs, self.tune, problems)
        vars(self)["variants"] = parts.variants(variants or {}, problems)
        if self.learners and self.train and self.train.blend not in (None, len(self.learners) > 1):
            problems.append("train.blend contradicts learners, which says what the model is made of. Remove it.")
        if self.checks not in ("refuse", "flag"):
            problems.append(f"checks: should be refuse or flag, not {checks!r}.")
        if lead is not None and str(lead) not in self.variants:
            problems.append(f"lead: there is no variant {lead!r}. {suggest(lead, self.variants)}")
        if problems:
            raise KmmError(*problems)
        for variant in self.variants:
            self.variant(variant)

    @classmethod
    def load(cls, reference: str | Path) -> Self:
        """Return a shipped recipe, or the recipe in a file.

        Args:
            reference: A name from `kmm list`, or a YAML file. The paths in a file start in its folder.

        Raises:
            KmmError: If there is no such recipe, or it has mistakes.

        Example:
            >>> import kmm
            >>> kmm.Recipe.load("recipe.yaml").outcome["column"]
            'died'
        """
        path = documents.locate(reference, Path.cwd())
        layers = documents.lineage(path)
        try:
            document: Document = {}
            for file, layer in layers.items():
                document = merge(document, documents.anchored(layer, file, layers))
            if "name" not in layers[path]:
                document["name"] = path.stem
            if path not in documents.shipped().values() and isinstance(document.setdefault("data", {}), dict):
                document["data"].setdefault("folder", str(path.parent))
            return cls.from_dict(document)
        except KmmError as error:
            raise KmmError(*(f"{reference}: {problem}" for problem in error.problems)) from None

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Return the recipe that a dictionary describes.

        Args:
            document: What the recipe's YAML would hold. It may name another recipe under `extends`.

        Raises:
            KmmError: With a problem for every key and value that is wrong.

        Example:
            >>> import kmm
            >>> kmm.Recipe.from_dict({"extends": "recipe.yaml", "train": {"bags": 3}}).train.bags
            3
        """
        if not isinstance(document, Mapping):
            raise KmmError("A recipe should be a map with keys such as data, outcome and inputs.")
        if "extends" in document:
            changes = {key: plain(value) for key, value in document.items() if key != "extends"}
            inherited = documents.lineage(documents.locate(str(document["extends"]), Path.cwd()))
            changes = documents.with_variants(changes, Path.cwd(), inherited)
            document = merge(cls.load(document["extends"]).to_dict(), changes)
        problems = [f"{key}: unknown key. {suggest(key, [*KEYS, 'extends'])}" for key in document if key not in KEYS]
        given: Document = {"outcome": None, "inputs": None} | {key: document[key] for key in KEYS if key in document}
        try:
            recipe = cls(**given)
        except KmmError as error:
            problems += error.problems
        if problems:
            raise KmmError(*problems)
        return recipe

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        """Return the recipe that a text describes.

        Args:
            text: The recipe as YAML.

        Raises:
            KmmError: If the text is not YAML, or the recipe has mistakes.

        Example:
            >>> import kmm
            >>> recipe = kmm.Recipe.from_yaml("{outcome: {column: died}, inputs: {note: {kind: text, column: note}}}")
            >>> recipe.inputs["note"].kind
            'text'
        """
        return cls.from_dict(documents.parse(text, "The recipe"))

    def to_dict(self) -> Document:
        """Return the settings that were given, as plain dictionaries and lists that `from_dict` takes.

        Example:
            >>> import kmm
            >>> kmm.Recipe.load("recipe.yaml").to_dict()["inputs"]
            {'clinical': {'kind': 'table', 'columns': ['age', 'sex', 'creatinine']}}
        """
        document = {key: plain(getattr(self, key)) for key in KEYS}
        if self.checks == "refuse":
            del document["checks"]
        asked = ("graph", "tune")  # an empty block still asks for one
        return {key: value for key, value in document.items() if value or (key in asked and value is not None)}

    def to_yaml(self) -> str:
        """Return the recipe as the text of a YAML file.

        Example:
            >>> import kmm
            >>> recipe = kmm.Recipe.load("recipe.yaml")
            >>> kmm.Recipe.from_yaml(recipe.to_yaml()) == recipe
            True
        """
        return documents.dump(self.to_dict())

    def save(self, path: str | Path) -> None:
        """Write the recipe as YAML.

        Args:
            path: The file to write or replace.

        Raises:
            KmmError: If it cannot be written.

        Example:
            >>> import kmm
            >>> kmm.Recipe.load("recipe.yaml").override({"train.bags": 3}).save("bagged.yaml")
            >>> kmm.Recipe.load("bagged.yaml").train.bags
            3
        """
        write_text(Path(path).expanduser(), self.to_yaml())

    def override(self, changes: Mapping[str, Any] | Iterable[str]) -> Self:
        """Return a copy with some settings changed.

        In a study, each change applies last, to every variant that has the place that it names.

        As under `extends`, maps merge, and lists and values replace. So does another fusion, source, kind of input or
        way of holding out, with all its settings, and `learners` replaces `train.blend`. An input that becomes
        `vectors` keeps its `last` and its steps, less the pretrained encoder.

        Args:
            changes: Values by dotted key, as `{"train.epochs": 5}` or `["train.epochs=5"]`. `None` removes an input.

        Raises:
            KmmError: If a key names no place in the recipe, or a value is wrong.

        Example:
            >>> import kmm
            >>> recipe = kmm.Recipe.load("recipe.yaml")
            >>> recipe.override({"inputs.clinical.columns": ["age"]}).inputs["clinical"].columns
            ('age',)
        """
        document = self.to_dict()
        assignments = changes.items() if isinstance(changes, Mapping) else map(documents.assignment, changes)
        for key, value in assignments:
            if not self.variants or key.split(".")[0] in ("name", "variants", "lead"):
                document = merge(document, as_layer(document, key, plain(value)))
            else:
                document = override_study(document, key, plain(value))
        return self.from_dict(document)

    def variant(self, name: str) -> Self:
        """Return one of a study's variants as a recipe of its own.

        Args:
            name: A key of `variants`.

        Raises:
            KeyError: If there is no such variant.

        Example:
            >>> import kmm
            >>> variants = {"single": {}, "bagged": {"train": {"bags": 3}}}
            >>> study = kmm.Recipe.load("recipe.yaml").override({"variants": variants})
            >>> study.variant("bagged").train.bags
            3
        """
        try:
            return self.from_dict(variant_of(self.to_dict(), name) | {"name": name})
        except KmmError as error:
            raise KmmError(*(f"variants.{name}: {problem}" for problem in error.problems)) from None

    @property
    def source(self) -> Component:
        """The plugin that reads the data."""
        settings = {key: value for key, value in self.data.items() if key not in ("source", "folder")}
        return Component(self.data["source"], **settings)

    @property
    def target(self) -> Component:
        """The outcome's plugin."""
        settings = {key: value for key, value in self.outcome.items() if key != "kind"}
        return Component(self.outcome["kind"], **settings)

    @property
    def baselines(self) -> tuple[Component, ...]:
        """The baselines that `evaluate` names, which is none where it only says `true` or `false`."""
        return () if isinstance(self.evaluate.baselines, bool) else tuple(self.evaluate.baselines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.to_yaml()


RecipeLike = Recipe | Mapping[str, Any] | str | Path


def as_recipe(recipe: RecipeLike) -> Recipe:
    """Accept a recipe, its dictionary, its name or its file."""
    if isinstance(recipe, Recipe):
        return recipe
    return Recipe.from_dict(recipe) if isinstance(recipe, Mapping) else Recipe.load(recipe)
