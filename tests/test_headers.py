"""What a DICOM header says of the patient, the view and the machine."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.datadict import dictionary_description
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import correct_ambiguous_vr_element, write_data_element
from pydicom.tag import Tag

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.discovery import check_is_study, describe_image, identified
from tbdesk.imaging.drawn_files import dataset, dicom
from tbdesk.imaging.reading import read
from tbdesk.imaging.rendering import greys
from tests.files import item, opened

PIXELS = np.arange(4096, dtype=np.uint16).reshape(32, 128)


def header(folder, **tags):
    return describe_image(dicom(folder / "a.dcm", PIXELS, **tags)).header


def code(value, meaning="", scheme="SCT", **more):
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **more)]


def test_identifiers_and_the_machine(tmp_path):
    tags = {"IssuerOfPatientID": "Van 2", "StudyInstanceUID": "1.2", "SOPInstanceUID": "1.3", "AccessionNumber": "A7"}
    found = header(tmp_path, Manufacturer="Acme", ManufacturerModelName="DR 1", StationName="VAN", **tags)
    assert (found.issuer, found.study_uid, found.instance_uid, found.accession) == tuple(tags.values())
    assert found.machine == "Acme DR 1 (VAN)"
    assert header(tmp_path, Manufacturer="Acme", StationName="VAN", DeviceSerialNumber="77").machine == "Acme (77)"


@pytest.mark.parametrize(
    ("tags", "view"),
    [
        ({}, ""),
        ({"ViewPosition": "PA", "StudyDescription": "Chest lateral"}, "pa"),
        ({"StudyDescription": "Chest lateral"}, "lateral"),
        ({"StudyDescription": "Chest, 2 views, frontal and lateral"}, ""),
        ({"ViewPosition": "ap"}, "ap"),
        ({"ViewPosition": "LL"}, "lateral"),
        ({"ViewPosition": "RLD"}, "other"),
        ({"ViewCodeSequence": code("R-10206", scheme="SRT")}, "ap"),
        ({"ViewCodeSequence": code("399173006")}, "lateral"),
        ({"ViewCodeSequence": code("399135007")}, "other"),
        ({"ViewCodeSequence": code("7", "Thorax p.a.", scheme="99ACME")}, "pa"),
        ({"ViewCodeSequence": code("399348003", ViewModifierCodeSequence=code("260450008"))}, "other"),
        ({"SeriesDescription": "Tórax perfil"}, "lateral"),
        ({"SeriesDescription": "CHEST PA/LAT"}, ""),
        ({"SeriesDescription": "Chest AP supine"}, "ap"),
        ({"ViewPosition": "AP", "SeriesDescription": "Chest left lateral decubitus"}, "other"),
        ({"PatientOrientation": ["A", "F"]}, "lateral"),
    ],
)
def test_view(tmp_path, tags, view):
    assert header(tmp_path, **tags).view == view


@pytest.mark.parametrize(
    ("stated", "born", "years"),
    [
        ("045Y", "", 45),
        ("018M", "20221120", 1.5),
        ("000Y", "", None),
        ("000Y", "19840101", 40),
        ("000D", "", 0),
        ("000M", "", 0),
        ("6 Y", "", 6),
        ("1.5Y", "", 1.5),
        ("1,5y", "", 1.5),
        ("2Y6M", "", 2.5),
        ("7 años", "", 7),
        ("999Y", "", None),
        ("", "20090602", 14),
        ("", "20090601", 15),
        ("", "2009-06-01", 15),
        ("", "20090000", 14),
        ("", "2009", 14),
        ("", "2024", 0),
        ("", "01/02/2018", 5),
        ("", "01022018", 5),
        ("", "00000000", None),
        ("", "19000101", None),
        ("040Y", "20200101", 4),
        ("004Y", "19840101", 4),
        ("015Y", "20090602", 14),
    ],
)
def test_age(tmp_path, stated, born, years):
    assert header(tmp_path, PatientAge=stated, PatientBirthDate=born, StudyDate="20240601").age == years


@pytest.mark.parametrize("syntax", [pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.DeflatedExplicitVRLittleEndian])
def test_a_corrected_header_leaves_the_same_study(tmp_path, syntax):
    path = dicom(tmp_path / "a.dcm", PIXELS, PatientID="P1", SOPInstanceUID="1.3")
    study_id, source = identified(describe_image(path))
    corrected = pydicom.dcmread(path)
    corrected.PatientID, corrected.file_meta.TransferSyntaxUID = "P100", syntax
    corrected.save_as(path)
    assert source.image_key
    assert identified(describe_image(path))[1].image_key == source.image_key
    assert check_is_study(source, study_id) == source
    for pixels, instance in ((PIXELS + 1, "1.3"), (PIXELS, "1.4")):
        dicom(path, pixels, PatientID="P1", SOPInstanceUID=instance)
        with pytest.raises(UnusableImage, match="another has taken its place"):
            check_is_study(source, study_id)


def test_ages_that_disagree_are_noted(tmp_path):
    tags = {"PatientBirthDate": "20200101", "StudyDate": "20240601"}
    assert "(4 or 40 years)" in opened(dicom(tmp_path / "a.dcm", PIXELS, PatientAge="040Y", **tags)).notes[0]
    assert not opened(dicom(tmp_path / "a.dcm", PIXELS, PatientAge="004Y", **tags)).notes


def with_raw_tags(path, written):
    """Writes each keyword's VR and bytes as they are, past pydicom's checks."""
    made = dataset(PIXELS)
    for keyword, (kind, value) in written.items():
        value += b" " * (len(value) % 2)
        made[keyword] = RawDataElement(Tag(keyword), kind, len(value), value, 0, False, True)
    # With its character set among the raw tags, pydicom's own writer would try to convert them.
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    for tag in sorted(made.keys()):
        element = made.get_item(tag)
        element = element if element.is_raw else correct_ambiguous_vr_element(element, made, True)
        write_data_element(buffer, element)
    path.write_bytes(buffer.getvalue())
    return path


def test_a_tag_with_the_wrong_type_is_still_read(tmp_path):
    written = {"PixelSpacing": ("UT", b"0.35\\0,4"), "PatientAge": ("UN", b"006Y"), "WindowCenter": ("DS", b"n/a")}
    path = with_raw_tags(tmp_path / "a.dcm", written)
    film = opened(path)
    assert (describe_image(path).header.age, film.spacing_mm) == (6, (0.35, 0.4))
    assert film.notes == ("The header's Window Center could not be read, and was left out",)


OPTIONAL_TAGS = [
    "SpecificCharacterSet",
    "ImageType",
    "SOPInstanceUID",
    "StudyDate",
    "AcquisitionDate",
    "AcquisitionDateTime",
    "AccessionNumber",
    "Manufacturer",
    "StationName",
    "StudyDescription",
    "SeriesDescription",
    "AnatomicRegionSequence",
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "PatientBirthDate",
    "PatientSex",
    "PatientAge",
    "BodyPartExamined",
    "ProtocolName",
    "ImagerPixelSpacing",
    "EstimatedRadiographicMagnificationFactor",
    "ShutterShape",
    "ShutterLeftVerticalEdge",
    "CenterOfCircularShutter",
    "RadiusOfCircularShutter",
    "VerticesOfThePolygonalShutter",
    "ShutterOverlayGroup",
    "ViewPosition",
    "InstanceNumber",
    "PatientOrientation",
    "ImagePositionPatient",
    "ImageOrientationPatient",
    "PixelSpacing",
    "PixelPaddingValue",
    "PixelIntensityRelationshipSign",
    "WindowCenter",
    "WindowWidth",
    "RescaleIntercept",
    "RescaleSlope",
    "RescaleType",
    "VOILUTFunction",
    "ModalityLUTSequence",
    "VOILUTSequence",
    "ViewCodeSequence",
    "PresentationLUTShape",
    "SharedFunctionalGroupsSequence",
    "PerFrameFunctionalGroupsSequence",
]
TYPED = st.one_of(
    st.text("0123456789 .,-/\\YMDWe", max_size=12).map(str.encode),
    st.sampled_from(
        [b"nan", b"1e400", b"1e30", b"-1", b"0", b"1\\0\\0\\0\\1\\0", b"CIRCULAR", b"BITMAP", b"ISO_IR 999"]
    ),
    st.text(max_size=8).map(str.encode),
    st.binary(max_size=10),
)
KINDS = st.sampled_from(["DS", "IS", "US", "FD", "LO", "UT", "UN", "DA", "AS", "PN", "OB", "SQ", "AT", "UI", "CS"])


@settings(max_examples=250, derandomize=True, database=None, deadline=None)
@given(st.dictionaries(st.sampled_from(OPTIONAL_TAGS), st.tuples(KINDS, TYPED), max_size=8))
def test_no_optional_tag_costs_the_film(tmp_path_factory, written):
    source = describe_image(with_raw_tags(tmp_path_factory.getbasetemp() / "any.dcm", written))
    assert source.kind == "dicom"
    film = read(source)
    assert film.pixels.shape == PIXELS.shape
    assert greys(film, film.pixels, film.presets()[0]).dtype == np.uint8


@settings(max_examples=250, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["PatientAge", "PatientBirthDate", "StudyDate", "PixelSpacing", "WindowCenter", "WindowWidth"]),
    st.text("0123456789 .,-/\\YMDWx", min_size=1, max_size=10).filter(lambda text: set(text) & set("123456789")),
)
def test_no_value_is_dropped_without_a_word(tmp_path_factory, keyword, text):
    beside = {"WindowCenter": {"WindowWidth": ("DS", b"100")}, "WindowWidth": {"WindowCenter": ("DS", b"50")}}
    written = {keyword: ("LO", text.encode()), **beside.get(keyword, {})}
    source = describe_image(with_raw_tags(tmp_path_factory.getbasetemp() / "any.dcm", written))
    film = read(source)
    is_used = source.header.age is not None or source.header.date or film.spacing_mm or film.curves
    assert is_used or any(dictionary_description(keyword) in note for note in film.notes)


def test_a_compressed_film_keeps_its_key_under_another_name(tmp_path):
    def key(pixels, patient_id):
        frame, tags = imagecodecs.jpegls_encode(pixels), {"PatientID": patient_id, "SOPInstanceUID": "1.3"}
        path = dicom(tmp_path / "a.dcm", pixels, pydicom.uid.JPEGLSLossless, frame, **tags)
        return identified(describe_image(path))[1].image_key

    noisy = np.random.default_rng(0).permuted(PIXELS)
    assert "" != key(noisy, "P1") == key(noisy, "P100") != key(noisy + 1, "P1")
