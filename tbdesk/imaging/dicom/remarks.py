"""What a header gives a reader to know about a film: causes to refuse it, doubts that bar `normal`, and notes."""

from pydicom import Dataset
from pydicom.datadict import dictionary_description

from tbdesk.domain.language import Message
from tbdesk.domain.study import Header
from tbdesk.imaging.dicom.ages import age_at, parse_age, parse_date
from tbdesk.imaging.dicom.header import read_age, read_header, sop_class, taken_on
from tbdesk.imaging.dicom.tags import items, numbers, text
from tbdesk.imaging.dicom.views import named_view, other_body_part
from tbdesk.imaging.film import Film
from tbdesk.imaging.windowing import Window

UNPROCESSED = Message(
    "The film is unprocessed: it holds the detector's raw values. "
    "Send the processed film (FOR PRESENTATION) from the X-ray machine"
)


def why_not_screened(dataset: Dataset, header: Header) -> str:
    """Returns the cause if the header alone rules out screening the file as a frontal film, or else nothing."""
    if header.modality == "other":
        modality = text(dataset, "Modality")
        return Message("Not a chest film: its header gives the modality as {modality}", modality=modality)
    if header.view == "lateral" and not named_view(dataset).is_described:
        return Message("Not a frontal film: its header says that it is a lateral view")
    intent = text(dataset, "PresentationIntentType").upper() or sop_class(dataset).name.upper()
    if "FOR PROCESSING" in intent.replace("_", " ") or (is_linear(dataset) and "PRESENTATION" not in intent):
        return UNPROCESSED
    return ""


def is_linear(dataset: Dataset) -> bool:
    """Whether the values are said to follow the X-ray intensity, with no table to make a picture of them."""
    has_table = items(dataset, "VOILUTSequence") or items(dataset, "ModalityLUTSequence")
    return text(dataset, "PixelIntensityRelationship").upper().startswith("LIN") and not has_table


def header_doubts(dataset: Dataset) -> list[Message]:
    """A wrong protocol is often left on the machine, so these do not keep a film from being scored."""
    doubts = []
    if (named := named_view(dataset)).view in ("lateral", "other"):
        doubts.append(Message("The header names another view than PA or AP ({view})", view=named.words))
    if part := other_body_part(dataset):
        doubts.append(Message("The header names another body part than the chest ({part})", part=part))
    return doubts


def header_notes(dataset: Dataset, film: Film) -> list[Message]:
    """Names ages that disagree, and each tag that has a value of which nothing came."""
    notes, header = [], read_header(dataset)
    if (age := read_age(dataset)).other_years is not None:
        notes.append(
            Message(
                "The header's age and birth date disagree ({lower:g} or {higher:g} years); the lower was used",
                lower=age.years,
                higher=age.other_years,
            )
        )
    has_window = any(isinstance(curve, Window) for curve in film.curves)
    was_used = {
        "PatientAge": parse_age(text(dataset, "PatientAge")),
        "PatientBirthDate": age_at(taken_on(dataset), parse_date(text(dataset, "PatientBirthDate")), None).years
        is not None,
        "PatientSex": header.sex or text(dataset, "PatientSex").upper().startswith("U"),
        "StudyDate": (taken := parse_date(text(dataset, "StudyDate"))) and taken.day,
        "PixelSpacing": film.spacing_mm,
        "ImagerPixelSpacing": film.spacing_mm,
        "WindowCenter": has_window or numbers(dataset, "WindowWidth") == [0],
        "WindowWidth": has_window,
        "RescaleSlope": numbers(dataset, "RescaleSlope"),
        "RescaleIntercept": numbers(dataset, "RescaleIntercept"),
    }
    # Zeros stand for "not known".
    return notes + [
        left_out(tag) for tag, used in was_used.items() if not used and text(dataset, tag).strip("0Y.,-/\\ ")
    ]


def left_out(keyword: str) -> Message:
    return Message("The header's {tag} could not be read, and was left out", tag=dictionary_description(keyword))
