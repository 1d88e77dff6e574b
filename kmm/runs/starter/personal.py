"""Columns of names, addresses and other ways to reach a person. No reason given here quotes a cell."""

import re
import unicodedata

import numpy as np
import pandas as pd

from kmm.files.column import Column
from kmm.runs.starter.vocabulary import NAME_ALONE, PERSONAL, has, is_only, words

_VALUES_READ = 500
_FEWEST_VALUES = 5
_CONTACT = r"[^@\s]+@[^@\s]+\.\w+|\+\d[\d ()-]{7,}|\(?\d{2,4}\)?[ -]\d{3,4}[ -]\d{3,4}|0\d{1,3}[ -]\d{6,8}"
_STREET = (
    r"street|st|road|rd|avenue|ave|lane|drive|boulevard|\w*(straat|laan|weg|plein|strasse|str|gasse|gatan|vej)|rue|"
    r"calle|avenida|rua|via|ul|ulica|sokak|ул|улица|проспект|\w*[路街号丁]\w*"
)
_PARTICLE = r"van|de[lnr]?|te[nr]|von|zu|l[ae]|d[aiou]|dos|[ae]l|bin|ibn|y|e"
# Where few surnames are shared by many, their number does not give a column away.
_EAST_ASIAN_NAME = (
    "([王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾]|[김이박최정강조윤장임한오서신권황안송]|"
    r"佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤|吉田|山田) ?\w{0,2}"
)
_COMMON_NAME = (
    r"smith|johnson|williams|jones|miller|davis|wilson|taylor|garcia|rodriguez|martinez|lopez|gonzalez|silva|santos|"
    r"muller|schmidt|schneider|fischer|jansen|janssen|de vries|de jong|bakker|visser|martin|dubois|bernard|rossi|"
    r"russo|nowak|kowalsk[ia]|y\u0131lmaz|wang|zhang|chen|kim|nguyen|tran|patel|singh|kumar|khan|иванова?|смирнова?|"
    r"петрова?|кузнецова?|john|james|mary|maria|anna|david|peter|michael|jose|mohamm[ae]d|ahmed|محمد|أحمد"
)


def why_personal(column: Column, patients: np.ndarray) -> str | None:
    """Say why a column of words seems to hold names or addresses, if it does. `patients` numbers each row's."""
    if column.kind == "numbers":
        return "it is named as part of an address" if has(column.name, PERSONAL) and _varied(column) else None
    named = has(column.name, PERSONAL) or is_only(column.name, NAME_ALONE)
    if not named and len(column.distinct.dictionary) < _FEWEST_VALUES:
        return None
    cells = pd.DataFrame({"cell": column.text(), "patient": patients}).dropna().drop_duplicates()["cell"]
    counts = cells.value_counts(sort=False)
    values = [" ".join(value.split()) for value in counts.index[:: len(counts) // _VALUES_READ + 1]]
    if len(values) > 2 and named:
        return "it is named as a person's name or address"
    if len(values) < _FEWEST_VALUES or np.median([len(value) for value in values]) > 80:
        return None
    if np.mean([bool(re.fullmatch(_CONTACT, value)) for value in values]) > 0.5:
        return "it holds e-mail addresses or telephone numbers"
    # No value is common, as some diagnosis, drug or complaint would be.
    scattered = counts.max() <= max(3, len(cells) / 20) and len(counts) >= min(200, max(15, len(cells) / 10))
    if len(counts) > len(cells) / 10 and np.mean([_like_address(value, scattered) for value in values]) > 0.6:
        return "it looks like addresses"
    names = [value for value in values if _like_name(value)]
    if len(names) < 0.8 * len(values):
        return None
    familiar = np.mean([has(name, _COMMON_NAME) for name in names]) >= 0.2
    familiar |= np.mean([bool(re.fullmatch(_EAST_ASIAN_NAME, name)) for name in names]) >= 0.5
    # Short phrases draw on few words, where nearly every name brings a new one.
    new_words = len({word for name in names for word in name.split()}) > 0.8 * len(names)
    proper = np.mean([_capitalised(name) for name in names]) > 0.8
    return "it looks like people's names" if familiar or (scattered and (proper or new_words)) else None


def _varied(column: Column) -> bool:
    return column.categories().nunique() > 10


def _like_name(value: str) -> bool:
    letters = re.sub(r"[ .,'\u2019\u30fb\xb7-]", "", value)
    unspaced = re.search("[\u3400-\u9fff]", value)
    short = len(letters) <= 5 if unspaced else len(letters) <= 40 and value.count(" ") < 5
    return short and len(letters) > 0 and all(unicodedata.category(letter)[0] in "LM" for letter in letters)


def _capitalised(value: str) -> bool:
    """A script without capitals passes."""
    return not any(word[0].islower() for word in value.split() if not re.fullmatch(_PARTICLE, word))


def _like_address(value: str, scattered: bool) -> bool:
    if not re.search(r"\d", value) or value.count(" ") > 9:
        return False
    if re.search(rf"\b({_STREET})\b", words(value)):
        return True
    house = re.fullmatch(r"\d{1,5}\w?,? [^\W\d]{3}.*|[^\W\d]{3}\D* \d{1,5}\w?(,.*)?", value)
    return scattered and bool(house) and _capitalised(value)
