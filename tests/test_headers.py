"""What a DICOM header says of the patient, the view and the machine."""

import numpy as np
import pydicom
import pytest

from tbdesk.domain.errors import UnusableImage
from tbdesk.imaging.discovery import check_is_study, describe_image, identified
from tbdesk.imaging.drawn_files import dicom
from tests.files import item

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


def test_a_corrected_header_leaves_the_same_study(tmp_path):
    path = dicom(tmp_path / "a.dcm", PIXELS, PatientID="P1", SOPInstanceUID="1.3")
    study_id, source = identified(describe_image(path))
    corrected = pydicom.dcmread(path)
    corrected.PatientID, corrected.file_meta.TransferSyntaxUID = "P100", pydicom.uid.ImplicitVRLittleEndian
    corrected.save_as(path)
    assert source.image_key
    assert identified(describe_image(path))[1].image_key == source.image_key
    assert check_is_study(source, study_id) == source
    for pixels, instance in ((PIXELS + 1, "1.3"), (PIXELS, "1.4")):
        dicom(path, pixels, PatientID="P1", SOPInstanceUID=instance)
        with pytest.raises(UnusableImage, match="another has taken its place"):
            check_is_study(source, study_id)
