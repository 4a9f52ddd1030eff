"""The view and the body part that a header names, as text or as a code."""

import re
import unicodedata
from typing import NamedTuple

from pydicom import Dataset

from tbdesk.domain.study import View
from tbdesk.imaging.dicom.tags import items, text

# SNOMED CT codes of DICOM PS3.16 CID 4010 and CID 4009, each with its older SNOMED RT spelling.
_VIEW_CODES: dict[str, View] = {
    **dict.fromkeys(("272479007", "R-40888", "R-10214"), "pa"),
    **dict.fromkeys(("399348003", "R-10206"), "ap"),
    **dict.fromkeys(("399033003", "R-10202"), ""),
    **dict.fromkeys(("399067008", "R-102CD", "399173006", "R-10236", "399198007", "R-10232"), "lateral"),
}
_OTHER_POSTURE_CODES = ("32185000", "F-10318", "102536004", "F-10319", "102535000", "F-10317", "260450008", "R-40799")
_CHEST_CODES = (
    *("816094009", "51185008", "T-D3000", "43799004", "39607008", "T-28000"),
    *("72410000", "T-D3300", "80891009", "T-32000", "416550000", "R-FAB55"),
)
_STANDARD_SCHEMES = ("SCT", "SRT", "SNM3", "99SDM")

# Words are matched in capitals, without accents or full stops.
_PA = re.compile(r"\b(PA|P-A|POSTERO\W?ANTERIO\w*|POSTERIOR\WANTERIOR)\b")
_AP = re.compile(r"\b(AP|A-P|ANTERO\W?POSTERIO\w*|ANTERIOR\WPOSTERIOR)\b")
_FRONTAL = re.compile(r"\b(FRONT|FRENTE|FACE\b|ПРЯМ)|正位|正面")
_LATERAL = re.compile(r"\b([LR]?LAT|LATERAL\w*|PROFIL\w*|PERFIL|SEITL\w*|БОК\w*)\b|侧位|側面")
_LATERAL_POSITIONS = ("LL", "RL")
_OTHER_VIEW = re.compile(
    r"\b([LR]LD|[LR][LAP]O|OBL|OBLI[QC]\w*|DECUB|(LAT\w*|LEFT|RIGHT) DECUB\w*|DECUB\w* (LAT\w*|LEFT|RIGHT)"
    r"|DECUBITUS$|LORDO\w*|APICAL|AXIAL|TANGENTIAL|MLO|X-?TABLE|SWIMMER\w*)\b"
)
_CHEST = re.compile(
    r"CHEST|CXR|TH?ORAX|\bTH?ORAC|LUNG|PULM|POUMON|POLMON|POITRINE|PECHO|PEITO|HEART|MEDIASTIN|\bDADA\b"
    r"|ГРУДН|\bОГК\b|ЛЕГК|ФЛЮОРО|胸|肺"  # noqa: RUF001
)
_SPINE = re.compile(r"SPINE|RACHIS|COLUMNA|COLUNA|ПОЗВОНОЧ|椎")
_OTHER_PART = re.compile(
    r"\b(ABD|ABDO|ABDOM\w*|KUB|PELVI\w*|BASSIN|HIPS?|SKULL|CRANE|CRANI?E?O|HEAD|NECK|SHOULDER|EPAULE|H?OMBRO|CLAVIC\w*"
    r"|SCAPULA|STERNUM|RIBS?|HUMERUS|ELBOW|FOREARM|WRIST|HAND|FEMUR|KNEE|TIBIA|ANKLE|FOOT|EXTREMITY|БРЮШН\w*)\b|腹"
)
_NOT_GIVEN = re.compile(r"\W*(UNKNOWN|UNK|UNDEFINED|UNSPECIFIED|OTHERS?|NONE|N/?A|DEFAULT|GENERAL|ANONYM\w*|0)?\W*")


class NamedView(NamedTuple):
    view: View = ""
    words: str = ""
    """As the header has it."""
    is_described: bool = False
    """True if only free text says so, which is less sure than a tag that is meant for the view."""


def named_view(dataset: Dataset) -> NamedView:
    """Of the views that a header names, the one that is least like a PA film."""
    position = text(dataset, "ViewPosition")
    named = [NamedView("lateral" if position.upper() in _LATERAL_POSITIONS else _view_in(position), position)]
    for code in items(dataset, "ViewCodeSequence"):
        value, meaning = text(code, "CodeValue"), _meaning(code)
        by_words = _view_in(meaning) or ("other" if _is_standard(code) and not _is_frontal(meaning) else "")
        named.append(NamedView(_VIEW_CODES.get(value, by_words), meaning))
        named += _other_postures(items(code, "ViewModifierCodeSequence"))
    for code in items(dataset, "PatientOrientationCodeSequence"):
        named += _other_postures(items(code, "PatientOrientationModifierCodeSequence"))
    named += [NamedView(_view_in(words), words, is_described=True) for words in _descriptions(dataset)]
    if re.search(r"(^|\\)[AP]", orientation := text(dataset, "PatientOrientation").upper()):
        named.append(NamedView("lateral", f"Patient Orientation {orientation}", is_described=True))
    # A study's description covers all its films, so it counts only if nothing else names a view.
    if not any(each.view for each in named):
        described = (text(dataset, keyword) for keyword in ("ImageComments", "StudyDescription"))
        named += [NamedView(_view_in(words), words, is_described=True) for words in described]
    frontal = [each for each in named if each.view in ("ap", "pa")]
    others = [each for each in named if each.view in ("lateral", "other")]
    return next(iter(others + frontal), NamedView())


def other_body_part(dataset: Dataset) -> str:
    """The header's words for a body part that is not the chest; empty if it names none."""
    named = [text(dataset, "BodyPartExamined")]
    for code in items(dataset, "AnatomicRegionSequence"):
        named.append("CHEST" if text(code, "CodeValue") in _CHEST_CODES else _meaning(code))
    named = [words for words in named if not _NOT_GIVEN.fullmatch(_plain(words))]
    if others := [words for words in named if not _is_chest(words)]:
        return others[0]
    described = _descriptions(dataset)
    if not named and not any(map(_is_chest, described)):
        described.append(text(dataset, "StudyDescription"))
    return next((words for words in described if _is_other_part(words)), "")


def _descriptions(dataset: Dataset) -> list[str]:
    keywords = ("SeriesDescription", "ProtocolName", "AcquisitionDeviceProcessingDescription")
    return [words for keyword in keywords if (words := text(dataset, keyword))]


def _view_in(words: str) -> View:
    plain = _plain(words)
    if _OTHER_VIEW.search(plain):
        return "other"
    is_pa, is_ap = bool(_PA.search(plain)), bool(_AP.search(plain))
    if _LATERAL.search(plain):
        return "" if is_pa or is_ap or _is_frontal(words) else "lateral"  # "PA and lateral" names the pair.
    if is_pa == is_ap:
        return ""
    return "pa" if is_pa else "ap"


def _other_postures(codes: list[Dataset]) -> list[NamedView]:
    return [
        NamedView("other", _meaning(code))
        for code in codes
        if text(code, "CodeValue") in _OTHER_POSTURE_CODES or _view_in(_meaning(code)) == "other"
    ]


def _is_frontal(words: str) -> bool:
    return bool(_FRONTAL.search(_plain(words)))


def _is_chest(words: str) -> bool:
    return bool(_CHEST.search(_plain(words))) and not _SPINE.search(_plain(words))


def _is_other_part(words: str) -> bool:
    return not _is_chest(words) and bool(_OTHER_PART.search(_plain(words)) or _SPINE.search(_plain(words)))


def _is_standard(code: Dataset) -> bool:
    return text(code, "CodingSchemeDesignator") in _STANDARD_SCHEMES and bool(text(code, "CodeValue"))


def _meaning(code: Dataset) -> str:
    return text(code, "CodeMeaning") or text(code, "CodeValue")


def _plain(words: str) -> str:
    letters = unicodedata.normalize("NFKD", words.upper().replace("_", " "))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"\b([AP])\. ?([AP])\b", r"\1\2", plain).replace(".", " ").strip()
