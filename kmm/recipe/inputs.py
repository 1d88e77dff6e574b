"""The kinds of input: where each is read from, and the plugins that prepare and encode it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kmm.recipe.component import Block, Component, Size, freeze, validated_by


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else (value,)


def _components(value: Any) -> tuple[Component, ...]:
    return tuple(Component.of(item) for item in _listed(value))


Names = Annotated[Sequence[str], BeforeValidator(_listed)]
Components = Annotated[Sequence[Any], validated_by(_components)]


class Input(Block):
    """What every kind of input has.

    Args:
        prepare: The preparers that turn its records into numbers, in order. By default, those of its kind.
        encode: Its encoders in the network, in order. By default those of its kind; `[]` means none.

    Example:
        >>> import kmm
        >>> clinical = kmm.Table(columns=["age"], prepare=["mice"], encode=[{"mlp": {"dropout": 0.2}}])
        >>> isinstance(clinical, Input), clinical.encode[0].name
        (True, 'mlp')
    """

    kind: str
    prepare: Components | None = None
    encode: Components | None = None


class Table(Input):
    """Numbers and categories among the samples' columns.

    Numbers with leading zeros as a rule, or among codes such as `V27`, are categories, and so is a short scale such as
    `1`, `2`, `>2`. A column of mostly numbers with a stray word is refused. A row with no values has no record.

    Args:
        columns: The columns to use.
        categories: Those that are categories even though they look like numbers, such as integer codes.
        numbers: Those that must be numbers. A column in neither list is recognised from its values.
        dates: Those that hold dates, which are used as days before the prediction time. A later date is missing, and
            counted.
        levels: Each category's levels that at least five patients have. Training writes these, and new data are
            checked against them.
        history: How many of the patient's earlier samples come before this one, as a sequence.

    Example:
        >>> import kmm
        >>> kmm.Table(columns=["age", "ward"], categories=["ward"]).to_plain()
        {'kind': 'table', 'columns': ['age', 'ward'], 'categories': ['ward']}
    """

    kind: Literal["table"] = "table"
    columns: Annotated[Names, Field(min_length=1)]
    categories: Names = ()
    numbers: Names = ()
    dates: Names = ()
    levels: Mapping[str, Names] = {}
    history: Annotated[int, Field(ge=0, le=1000)] = 0


class Long(Input):
    """An input that may come from a long file, with any number of rows for each sample.

    Records with an empty time, or of no sample, are left out and counted. Without times, all records are used; if they
    are joined by patient, that brings a warning, or is refused where a patient has several samples. Also refused are
    times without `data.time`, a column of dates without `time`, and ids that match only without their leading zeros or
    case. A column `chunk` numbers the pieces of one note or vector.

    Args:
        file: The long file. It holds the samples' id column or, failing that, their patient column.
        time: Its column that says when a record was made, or `false`. By default, any column named `time`.
        available: Its column that says when a record could first be seen, if that is later. The later of the two
            decides, and reversed pairs are counted.
        last: Keep this many of the newest records; for events, this many days.
        joined_by: `id` or `patient`: which of the two columns joins the file to the samples.
        order: What orders the records of one moment, or those without times: their `content`, the `file` or the column
            `chunk`. By default `chunk` where there is one, `content` where there are times, and otherwise `file`.
        coverage: The share of patients who have rows in the file. Training measures it, and a new file that matches far
            fewer is refused. That is under a tenth as many, where chance would do so less than once in 100 times.
            Models of kmm 0.1.0 lack it, and refuse a file that matches none of 44 or more patients.
        notation: How the training file was written, which settles what a new one leaves open. Training fills it in.

    Example:
        >>> import kmm
        >>> notes = kmm.Text(file="notes.csv", time="written", available="signed", last=3)
        >>> isinstance(notes, Long), notes.last
        (True, 3)
    """

    file: str | None = None
    time: str | Literal[False] | None = None
    available: str | None = None
    last: Size | None = None
    joined_by: Literal["id", "patient"] | None = None
    order: Literal["content", "file", "chunk"] | None = None
    coverage: Annotated[float, Field(ge=0, le=1)] | None = None
    notation: Annotated[Mapping[str, Any], AfterValidator(freeze)] | None = None


class Text(Long):
    """Free text.

    Args:
        column: The column that holds it. Several are joined into one text.

    Example:
        >>> import kmm
        >>> kmm.Text(column="note", encode=["bag"]).to_plain()
        {'kind': 'text', 'encode': ['bag'], 'column': ['note']}
    """

    kind: Literal["text"] = "text"
    column: Names = ("text",)


class Image(Long):
    """JPEG, PNG or DICOM files.

    Paths start beside the file that lists them, and an empty cell means no image. JPEG and PNG are turned upright by
    their EXIF orientation, and transparent parts are black. In 16-bit grey, white is the top of the smallest range of
    8, 10, 12, 14 or 16 bits that holds the values.

    DICOM is rescaled, then passed through its first lookup table or window. With neither, white is the top of
    `BitsStored`, or the highest value if signed or rescaled. MONOCHROME1 or `PresentationLUTShape` INVERSE inverts it,
    once, and `PixelPaddingValue` is black. It may be uncompressed, RLE, JPEG (but not lossy in 12 bits), JPEG-LS or
    JPEG 2000.

    An image that is missing, damaged, multi-frame, over 80 million pixels or over 50 times as long as it is wide stops
    the run with its path. On a damaged JPEG-LS header, the decoder can end the process without naming the file.

    Args:
        column: The column that holds their paths.
        pattern: Makes a path of a cell, as in `jpg/{}.jpg`.

    Example:
        >>> import kmm
        >>> kmm.Image(column="film_id", pattern="jpg/{}.jpg").to_plain()
        {'kind': 'image', 'column': 'film_id', 'pattern': 'jpg/{}.jpg'}
    """

    kind: Literal["image"] = "image"
    column: str = "path"
    pattern: str = "{}"


class Events(Long):
    """Coded events, such as lab results or prescriptions, in a long file or a wide one.

    A value in words, such as `positive` or `2+`, also gives the event `CODE//words`; texts of over 200 characters are
    left out and counted. `120/80` counts as words, so give each number its own code. A value may carry its unit, but a
    code may have only one.

    Args:
        code: The column that says what happened.
        value: The column with its number or words, or `false`. By default, any column named `value`.
        columns: Instead of those two, a wide file's measurements. Each filled cell is an event with its column's name.

    Example:
        >>> import kmm
        >>> kmm.Events(file="labs.csv", code="test", value="result").to_plain()
        {'kind': 'events', 'file': 'labs.csv', 'code': 'test', 'value': 'result'}
    """

    kind: Literal["events"] = "events"
    code: str = "code"
    value: str | Literal[False] | None = None
    columns: Names = ()


class Vectors(Long):
    """Features computed elsewhere.

    Args:
        columns: Numeric columns, or one column of lists. By default, all but the keys, the times and `chunk`.

    Example:
        >>> import kmm
        >>> kmm.Vectors(file="ecg.parquet", columns=["embedding"]).to_plain()
        {'kind': 'vectors', 'file': 'ecg.parquet', 'columns': ['embedding']}
    """

    kind: Literal["vectors"] = "vectors"
    columns: Names = ()


KINDS: dict[str, type[Input]] = {"table": Table, "text": Text, "image": Image, "events": Events, "vectors": Vectors}
