"""What a source needs to be told about one new sample. `kmm serve` makes its schema and its form of that."""

from collections.abc import Sequence
from typing import NamedTuple


class SampleField(NamedTuple):
    """A column of the samples, or of their records.

    Attributes:
        name: The column's name.
        kind: `number`, `category`, `date`, `text`, `any` of these, `vector`, which may be a list, or `image`, which
            reaches the source as the bytes of its file.
        input: The input whose values it holds, if any.
        meaning: A few words for whoever fills it in.
        optional: Whether the column may be left out.

    Example:
        >>> SampleField("age", "number", input="clinical").optional
        False
    """

    name: str
    kind: str
    input: str = ""
    meaning: str = ""
    optional: bool = False


class RecordList(NamedTuple):
    """A long table, whose rows each sample lists for itself.

    Attributes:
        name: The table's name in `Source.table_files`.
        key: The column that joins it to the samples.
        fields: Its other columns.

    Example:
        >>> RecordList("notes", key="stay", fields=[SampleField("text", "text", input="notes")]).key
        'stay'
    """

    name: str
    key: str
    fields: Sequence[SampleField]


class SampleForm(NamedTuple):
    """All that one sample is made of.

    Attributes:
        fields: The columns of the table `samples`.
        keys: Its columns of identifiers. The server numbers the samples in them, except where a field gives a value.
        id: The column by which a caller may name a sample. It is handed back, and not read.
        lists: The long tables.
        picks: Whether a task sets the prediction times, so that a sample may get several predictions.

    Example:
        >>> SampleForm([SampleField("age", "number", input="clinical")], keys=["stay"], id="stay").lists
        ()
    """

    fields: Sequence[SampleField]
    keys: Sequence[str] = ()
    id: str | None = None
    lists: Sequence[RecordList] = ()
    picks: bool = False
