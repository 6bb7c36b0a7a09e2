"""Which columns point to people, and the labels that stand in for such values wherever rows are grouped."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from deltasweep.portable.cells import written

_SAMPLE = 200  # distinct cells by which a column is judged
_SHARE = 0.3  # of those; the others may be placeholders, slips, or names that the list lacks
_FEWEST_PEOPLE = 10  # under a heading such as `customer`, fewer values are kinds of people
_MOST_KINDS = 20  # the same, under any heading that ends in `id`

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?")
_ADDRESS = re.compile(r"[\w.+'-]@[\w-]+(\.[\w-]+)*\.[^\W\d]{2,}")
_EXTENSION = re.compile(r"(?i) ?(x|ext\.?) ?\d+$")
_DIALLED = re.compile(r"\+?[\d ()./-]+")
_DATE = re.compile(r"\d\d?([./-])\d\d?\1\d{4}\b|\d{4}([./-])[01]\d\2[0-3]\d\b")
# With a country code; with an area code in brackets; as in North America; with a 0 before the area code.
_PHONE = re.compile(
    r"\+[1-9](?!\d*\.\d+$).*|\(\d{2,5}\).*|(00\d|1)?[ .-]?\d{3}[ .-]\d{3}[ .-]\d{4}"
    r"|0[1-9]\d{0,3}[ /-].*(\d{3}| \d\d)|0[1-9](\.\d\d){4}"
)
_WORD = r"[^\W\d_]+(?:['\u2019.-][^\W\d_]+)*"
_NAME = re.compile(rf"{_WORD}(?:[ ,.()\"]+{_WORD}){{1,9}}[.)\"]*")
_UNSPACED_NAME = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,6}")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "mx", "dr", "prof", "herr", "frau", "mme", "sra"})

# These match a column's name in lower case, with spaces between its words.
_ROLE = (
    "(patient|pt|person|people|customer|client|user|member|employee|staff|student|pupil|teacher|passenger|guest|"
    "doctor|physician|surgeon|nurse|clinician|provider|manager|agent|rep|salesperson|owner|holder|author|contact|"
    "applicant|candidate|participant|subject|respondent|donor|driver|player|mother|father|parent|spouse|kin)s?"
)
_PHONE_HEADING = re.compile(
    r"(phone|telefon[eo]?|\b(tel|mobile?|cell|fax|handy|msisdn|whatsapp|contact)|電話番号|电话|手机号?)"
    r"( ?(no|nr|num|number|nummer|home|work))?( ?\d)?$"
)
_PART_HEADING = re.compile(r"\b((first|last|given|family|middle|maiden|sur|fore|vor|nach) ?name|apellidos?|prénom)s?$")
_NAME_HEADING = re.compile(rf"\b(full|{_ROLE}) ?name$|\bname of (the )?{_ROLE}$|氏名|姓名|성명")
_VAGUE_HEADING = re.compile(rf"^(names?|nom|nombre|nome|naam)$|\b{_ROLE}$")
_THING = (
    "(town|city|county|place|street|road|address|station|airport|school|college|hospital|clinic|site|ward|store|"
    "shop|brand|product|company|team|species)s?"
)
_THING_HEADING = re.compile(rf"\b{_THING}( name)?$")
_KIND_HEADING = re.compile(rf"\b({_THING}|region|country|state|district|branch|department|category|type|class) ?id$")
# In the plural, such a word counts people.
_SUBJECT = "(patient|pat|person|customer|client|user|member|employee|student|participant|subject|subj|respondent|donor)"
_CODE_HEADING = re.compile(
    rf"^id\b|\b(id|uuid|mrn|serial|nbr)$|({_SUBJECT}|record|case|order|account) ?(id|no|nr|number)$"
)
_PERSON_HEADING = re.compile(rf"{_SUBJECT}( ?(id|no|nr|num|number|code|key))?|(p|pt|u|usubj) ?id")

# Common given names, by which a column of full names is known under any heading. Most name nothing else.
_NAMES = """
aaron abdul abdullah abigail adam adrian adriana agnieszka ahmad ahmed aisha akira alan albert alberto alejandra
alejandro alessandro alex alexander alexandra alexei alexis alfred ali alice alicia alison amanda amelia amir amit amy
ana andrea andreas andrew andrzej angela anil anita anja ann anna anne anthony antonio arjun arthur ashley barbara
beatriz ben benjamin bernard beth betty bob bradley brandon brenda brian brittany bruce bruno camille carl carla carlos
carmen carol caroline carolyn catherine charles charlotte cheryl chiara chloe chris christina christine christopher
cindy claire clara claudia colin craig cristina cynthia dan daniel daniela danielle dave david deborah debra deepak
denise dennis derek diana diane diego dmitri donald donna dorothy douglas dylan eduardo edward elena elizabeth ella
ellen emily emma eric erica erik erin ethan eva evelyn fatima felix fernando fiona frances francesca francesco francis
francisco frank fred frederick gabriel gabriela gary george gerald giovanni giulia giuseppe gloria graham gregory hannah
hans harold harry hassan heather helen helga henry hiroshi hugo ian ibrahim igor ingrid irene irina isaac isabel
isabella ivan jack jacob jacqueline jacques james jamie jan jane janet janice jason javier jean jeff jeffrey jennifer
jeremy jerry jesse jessica jim joan joanna joe johann johannes john jonas jonathan jorge jose josé joseph joshua joyce
joão juan judith judy julia julian julie justin jürgen karen karin karl katarzyna kate katherine kathleen kathryn katie
keith kelly kenji kenneth kevin kim kimberly klaus kyle larry lars laura lauren lawrence lea lena leo leon liam linda
lisa lori louis louise luca lucas lucia lucy luis luigi lukas luke mahmoud manuel marc marco margaret maria marie
marilyn mario mark marta martha martin mary maría matteo matthew megan mehmet mei melanie melissa mia michael michel
michelle miguel mike mohamed mohammad mohammed monica monika muhammad mustafa nancy natalia natalie natasha nathan neha
nicholas nicolas nicole nina noah olga oliver olivia omar oscar pablo pamela paolo patricia patrick paul paula pedro
peter petra philip philippe pierre piotr pooja priya rachel rafael rahul raj rajesh ralph ramesh raymond rebecca ricardo
richard rita robert roberto roger ronald rosa roy russell ruth ryan sabine sam samantha samuel sandra sanjay sara sarah
scott sean sebastian sergei sergio shannon sharon shirley silvia simon sofia sophia sophie stefan stephanie stephen
steve steven sunil susan susanne svetlana takashi tammy tatiana teresa terry theresa thomas tiffany tim timothy tina
todd tom tomasz tony tracy tyler ursula valerie vanessa veronica victor vijay vincent vladimir walter wayne wei wendy
william wolfgang yuki yusuf zachary zoe
"""
_GIVEN_NAMES = frozenset(_NAMES.split())


def heading_of(name: str) -> str:
    """`ZipCode`, `ZIP_CODE` and `zip.code` are all `zip code`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def personal_data(name: str, distinct_cells: Sequence[Any]) -> str | None:
    """What the column holds (emails, phones or names), if each of its values points to a person."""
    heading = heading_of(name)
    is_for_phones = bool(_PHONE_HEADING.search(heading))
    some = distinct_cells[:: 1 + len(distinct_cells) // 8]
    if not is_for_phones and all(_PLAIN_NUMBER.fullmatch(written(cell)) for cell in some):
        return None  # as most columns are, and found quickly
    cells = [written(cell) for cell in distinct_cells[:: 1 + len(distinct_cells) // _SAMPLE]]
    enough = max(1, _SHARE * len(cells))
    addresses = sum(len(cell) < 150 and bool(_ADDRESS.search(cell)) for cell in cells)
    phones = sum(_is_a_phone(cell, is_for_phones) for cell in cells)
    if addresses + phones >= enough:
        return "emails" if addresses >= phones else "phones"
    return "names" if _count_names(heading, cells) >= enough else None


def _is_a_phone(cell: str, is_for_phones: bool) -> bool:
    """Bare digits may be any code or amount, so they count only under a heading such as `phone`."""
    cell = _EXTENSION.sub("", cell)
    digits = sum(map(str.isdigit, cell))
    if not _DIALLED.fullmatch(cell) or _DATE.match(cell) or digits > 15:
        return False
    if is_for_phones:
        return digits >= 7 and (cell.count(".") != 1 or cell.endswith(".0"))
    return digits >= 10 and bool(_PHONE.fullmatch(cell))


def _count_names(heading: str, cells: list[str]) -> int:
    """Two words may as well be a town or a product, so it takes the heading, titles or given names to tell."""
    if _PART_HEADING.search(heading):
        return sum(bool(re.match(_WORD, cell)) for cell in cells)
    shaped = [cell for cell in cells if _NAME.fullmatch(cell)]
    if _NAME_HEADING.search(heading):
        return len(shaped) + sum(bool(_UNSPACED_NAME.fullmatch(cell)) for cell in cells)
    if _THING_HEADING.search(heading):
        return 0
    if _VAGUE_HEADING.search(heading) and len(cells) >= _FEWEST_PEOPLE:
        return sum(_has_capitals(cell) or _starts_as_a_name(cell) for cell in shaped)
    found = sum(map(_starts_as_a_name, shaped))
    return found if found > 1 else 0


def _has_capitals(cell: str) -> bool:
    words = cell.split()
    return len(words) <= 4 and words[0][0].isupper() and words[-1][0].isupper()


def _starts_as_a_name(cell: str) -> bool:
    """Ann Lee, Dr Lee or Lee, Ann; but not a sentence about Ann."""
    words = re.findall(_WORD, cell.lower())
    firsts = {words[0], *re.findall(_WORD, cell.lower().partition(",")[2])[:1]}
    if "," in cell and firsts & _TITLES:
        return True
    return bool(firsts & (_GIVEN_NAMES | _TITLES)) and (len(words) <= 3 or _has_capitals(cell))


def numbered(values: pd.Series, noun: str) -> pd.Series:
    """Such as `(person 3)`, in the order in which the values first occur. A missing one stays so."""
    codes, distinct = pd.factorize(values)
    labels = np.array([*(f"({noun} {n + 1})" for n in range(len(distinct))), None], object)
    return pd.Series(labels[codes], values.index, object, values.name)


def identifies_rows(name: str, values: int) -> bool:
    """Whether it is named as the code of a person or a case, rather than of a shop, a town or a kind."""
    heading = heading_of(name)
    if _PERSON_HEADING.fullmatch(heading):
        return values >= _FEWEST_PEOPLE
    return values > _MOST_KINDS and bool(_CODE_HEADING.search(heading)) and not _KIND_HEADING.search(heading)


def group_labels(name: str, cells: Any, fewest: int) -> pd.Series:
    """The groups of `split.group` as they are stored: numbered, if they are people or have under `fewest` rows."""
    names = pd.Series(cells, name=name, dtype=object)
    distinct = names.dropna().unique().tolist()
    if personal_data(name, distinct) or identifies_rows(name, len(distinct)):
        return numbered(names, "person")
    return names.mask(names.map(names.value_counts()) < fewest, numbered(names, "group"))
