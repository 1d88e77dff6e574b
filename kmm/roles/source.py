"""The role that reads files."""

from collections.abc import Mapping, Sequence
from typing import Any

from kmm.base.plugin import Plugin
from kmm.cohorts.cohort import Cohort, Request
from kmm.recipe.inputs import Input
from kmm.roles.sample_form import SampleForm


class Source(Plugin):
    """Reads files into a cohort. Its settings are the recipe's `data` block.

    If it has a setting `samples`, a file or DataFrame given as the data replaces that table.

    Type paths as `Location` or `Folder`, and start them in `request.folder`. Of one that leads outside it, a saved
    model keeps only the file's name, or `.` for a folder.

    Attributes:
        numbers_rows: Whether its ids are only row numbers. Samples are then split by their content, so that the order
            of the rows changes nothing.

    Example:
        >>> import kmm
        >>> import pandas as pd
        >>> @kmm.register("registry")
        ... class Registry(kmm.Source):
        ...     def read(self, request):
        ...         table = pd.read_csv(request.folder / "patients.csv", dtype={"patient_id": "string"})
        ...         samples = pd.DataFrame({"id": table["patient_id"], "patient": table["patient_id"]})
        ...         inputs = {
        ...             name: kmm.Records.of("table", table[list(spec.columns)], table.index, len(table))
        ...             for name, spec in request.inputs.items()
        ...         }
        ...         return kmm.Cohort(samples, table[list(request.outcome)].astype(float), inputs)
        >>> recipe = kmm.Recipe(data=Registry(), outcome={"column": "died"}, inputs={"x": kmm.Table(columns=["age"])})
        >>> len(kmm.cohort(recipe, "."))
        300
    """

    role = "source"
    numbers_rows: bool = False

    def read(self, request: Request) -> Cohort:
        """Return the samples and their inputs. For training, put every guess that was made into `Cohort.settled`.

        Args:
            request: Where the files are, and which inputs and columns are wanted for what purpose.

        Returns:
            A row for each sample, with only the records that were available at its prediction time.

        Raises:
            KmmError: If a file is missing or cannot be understood. The message names the place, the cause and the cure.
        """
        raise NotImplementedError

    def table_files(self, inputs: Mapping[str, Input]) -> dict[str, str]:
        """Return the file of each table that a DataFrame may replace, by the table's name. With none, it needs files.

        The frames come in `Request.frames`, and that of the table named `samples` also in `Request.samples`.
        """
        return {}

    def sample_form(self, inputs: Mapping[str, Input], features: Sequence[str]) -> SampleForm | None:
        """Say what one new sample is made of, if `kmm serve` can take it from a request.

        The server puts the samples into the tables of `table_files`, and finds each again by the cohort's `row`.

        Args:
            inputs: The model's inputs.
            features: The other columns that the model reads, as in `Request.features`.
        """
        return None

    @staticmethod
    def saved_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings that a model keeps: all but those true only of its training data, such as their end.

        It runs on saving and again on loading, so a second call must change nothing.
        """
        return dict(settings)

    @staticmethod
    def may_name_patients(settings: Mapping[str, Any]) -> bool:
        """Whether the settings hold values from the data. A run's `recipe.yaml` is then for its owner's eyes only."""
        return False

    @staticmethod
    def without_patients(settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings without any sample's or patient's id, for the model and the report."""
        return dict(settings)
