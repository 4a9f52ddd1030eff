"""Labels in and out."""

import datetime
import json
from pathlib import Path

import cv2
import numpy as np
import openpyxl
import pytest
from sklearn.metrics import cohen_kappa_score

from tbdesk.desk.labelling.exporting import export_labels
from tbdesk.desk.labelling.importing import plan_labels
from tbdesk.desk.labelling.opinions import other_labels
from tbdesk.domain.annotations import Lesion, pack, unpack_lesions
from tbdesk.domain.errors import UserError
from tbdesk.domain.tasks import TB
from tbdesk.evaluation.agreement import cohens_kappa
from tbdesk.imaging.drawn_files import ct_series, dicom, picture, volume_file
from tbdesk.imaging.phantoms import chest_ct
from tbdesk.sheets import cells
from tbdesk.sheets.headers import Choices
from tbdesk.sheets.label_sheets import read_labels
from tests.conftest import rows_of
from tests.files import little_films, sheet
from tests.test_workspace import state, studies_in

CLEAN = "path,label,age,hiv,lab_result,lab_date\nf/0.png,tb,45.5,yes,positive,2024-03-25\nf/1.png,healed_tb,,no,negative,2024-04-02\n"


def fields_by_name(desk):
    return {Path(study.row.source.path).name: study.fields for study in desk.records.studies.values()}


def meaning(path):
    found = read_labels(path, "tb")
    return found.problems, [(row.path, row.fields, row.tests) for row in found.rows]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffField day 3;;\r\n\r\n Path ;LABEL;Age (years);HIV;Lab result;Lab-Date;Other\r\nf\\0.png;TB ;45,5;Y;Positive;25.03.2024;x\r\n;;;;\r\n./f/1.png;Healed TB;n/a;FALSE;neg;02.04.2024\r\n\r\n",
        "sep=\t\nlab_date\tlab_result\thiv\tage\tlabel\tfile\n3/25/2024\tpositive\t1\t45.5 years\ttb\tf/0.png\n4/2/24\tnegative\t0\t\thealed-tb\tf/1.png",
        '"path", "label", "age", "hiv", "lab_result", "lab_date"\r"f/0.png","tb","45.5","yes","positive","25 Mar 2024"\rf/1.png,healed_tb,-,no,negative,2024/04/02 10:30\r',
    ],
)
def test_a_sheet_as_people_save_it_means_the_same(tmp_path, text):
    (tmp_path / "b.csv").write_bytes(text.encode())
    assert meaning(tmp_path / "b.csv") == meaning(sheet(tmp_path / "a.csv", CLEAN))
    assert meaning(tmp_path / "a.csv")[1][0][1] == {"label:tb": "tb", "age": "45.5", "hiv": "yes"}


def test_a_workbook_means_the_same(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    table = book.create_sheet()
    for row in (
        ["Labels"],
        [],
        CLEAN.split()[0].split(","),
        ["f/0.png", "TB", 45.5, True, "positive", datetime.date(2024, 3, 25)],
        ["f/1.png", "healed_tb", None, 0, "negative", "2024-04-02"],
    ):
        table.append(row)
    book.save(tmp_path / "b.xlsx")
    assert meaning(tmp_path / "b.xlsx") == meaning(sheet(tmp_path / "a.csv", CLEAN))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (b"path,finding\n0.png,tb\n", "no header row"),
        (b"path,age\n0.png,4\n", "no labels"),
        (b"path,label,Label\n0.png,tb,normal\n", "two columns"),
        (b"\xd0\xcf\x11\xe0junk", "old xls"),
        (b"path,label\n0,a.png,tb\n", "row 2: it has more cells"),
        (b'path,label,note\n0.png,tb,"big\n1.png,tb,\n', "never closed"),
        (b"PK\x03\x04junk", "xlsx"),
    ],
)
def test_a_sheet_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_labels(tmp_path / "a.csv", "tb")


@pytest.mark.parametrize("text", ["TB?", "TB-", "1"])
def test_a_doubtful_label_is_never_guessed(text):
    with pytest.raises(ValueError, match=r"“.*”"):
        cells.label(text, TB)


def test_import_is_all_or_nothing_and_names_each_unusable_row(tmp_path, command, new_desk, capsys):
    little_films(tmp_path, 4)
    picture(tmp_path / "square.png", np.ones((40, 40), np.uint8))
    labels = sheet(
        tmp_path / "l.csv",
        "path,label,mask\n0.png,tb\n1.png,tbb\ngone.png,tb\n2.png,tb,square.png\n3.png,tb\n3.png,normal\n",
    )
    assert command("labels", "import", labels) == 1
    errors = capsys.readouterr().err
    assert all(
        text in errors
        for text in (
            "row 3, label: “tbb”",
            "row 4: there is no file",
            "row 5: mask square.png",
            "row 7: the same study as l.csv, row 6",
        )
    )
    assert command("labels", "import", labels, "--dry-run") == 0
    assert "0.png: Label (tb): none → tb" in capsys.readouterr().out
    assert state(new_desk()) == {}
    assert command("labels", "import", labels, "--skip-unusable") == 0
    assert [fields for fields in state(new_desk()).values() if fields] == [{"label:tb": "tb"}]


def test_labels_from_folder_and_file_names(tmp_path, desk):
    names = (
        "set/NORMAL/a.png",
        "set/TB/more/b.png",
        "set/CHNCXR_0001_1.png",
        "set/MCUCXR_0002_0.png",
        "set/photo_1.png",
        "set/masks/CHNCXR_0001_1.png",
        "set/TB/MCUCXR_0003_0.png",
    )
    for film, name in zip(little_films(tmp_path, len(names)), names, strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        film.rename(tmp_path / name)
    plan = plan_labels(desk, tmp_path / "set", "tb", Choices())
    plan.apply()
    assert all(study.is_in_collection for study in desk.records.studies.values())
    assert {name: fields["label:tb"] for name, fields in fields_by_name(desk).items()} == {
        "a.png": "normal",
        "b.png": "tb",
        "CHNCXR_0001_1.png": "tb",
        "MCUCXR_0002_0.png": "normal",
    }
    assert plan.problems == ["set/TB/MCUCXR_0003_0.png: its name says normal, but its folder says tb"]


@pytest.fixture
def annotated(tmp_path, command, new_desk):
    films, (hu, parts) = tmp_path / "films", chest_ct()
    little_films(films, 2)
    dicom(
        films / "Secretname.dcm",
        np.eye(8, dtype=np.uint8),
        PatientID="SecretID",
        PatientName="Secretname",
        PatientAge="093Y",
    )
    ct_series(films / "ct", hu[30:40])
    volume_file(tmp_path / "m.nii", (parts["right"] + 2 * parts["left"])[30:40].astype(np.uint8))
    picture(tmp_path / "m.png", np.tri(30, 40, dtype=np.uint8) * 255)
    sheet(
        tmp_path / "boxes.csv", "path,finding,x0,y0,x1,y1\nfilms/0.png,=cavity,30,20,10,5.5\nelsewhere.png,x,0,0,1,1\n"
    )
    rows = (
        "path,label,patient_id,hiv,note,mask,lab_result,lab_date",
        'films/0.png,tb,=1+1,yes,"<b>x</b>, ""Secret""\nline",m.png,positive,2024-01-01',
        "films/0.png,tb,,,,,negative,2024-05-01",
        "films/1.png,unsure,-7,,''@x",
        "films/Secretname.dcm,normal",
        "films/ct,tb,,,,m.nii",
    )
    assert command("labels", "import", sheet(tmp_path / "l.csv", "\n".join(rows))) == 0
    desk = new_desk()
    desk.editor.set(
        [desk.records.rows[str(films / "1.png"), ""].study],
        "lesions",
        pack([Lesion("scar", ((1.0, 1.0), (9.0, 1.0), (1.0, 7.0)))]),
    )
    return desk


def test_an_export_imports_back_unchanged_and_its_text_stays_text(tmp_path, annotated, command, new_desk, monkeypatch):
    out = tmp_path / "out" / "labels.csv"
    assert command("labels", "export", out) == 0
    rows = rows_of(out) + rows_of(out.with_name("boxes.csv"))
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
    assert (rows[0]["patient_id"], rows[0]["clinical_risk_factor"], "hiv" in rows[0]) == ("'=1+1", "yes", False)
    assert np.array_equal(cv2.imread(str(out.parent / rows[0]["mask"]), cv2.IMREAD_UNCHANGED), np.tri(30, 40) * 255)
    assert plan_labels(annotated, out, "tb", Choices()).changes == []
    assert command("labels", "export", out, "--with-hiv") == 0
    monkeypatch.setenv("TBDESK_HOME", str(tmp_path / "other"))
    assert command("labels", "import", out) == 0
    assert state(new_desk(tmp_path / "other")) == state(annotated)


def test_an_export_never_replaces_someone_elses_boxes(tmp_path, annotated, command):
    before = (tmp_path / "boxes.csv").read_bytes()
    assert command("labels", "export", tmp_path / "labels.csv") == 1
    assert (tmp_path / "boxes.csv").read_bytes() == before


def test_coco(tmp_path, annotated, command):
    assert command("labels", "export", tmp_path / "c.json") == 0
    coco = json.loads((tmp_path / "c.json").read_text())
    assert plan_labels(annotated, tmp_path / "c.json", "tb", Choices()).summary() == ["Nothing changes"]
    kinds = {category["id"]: category["name"] for category in coco["categories"]}
    assert {(image["width"], image["height"]) for image in coco["images"]} == {(40, 30)}
    found = {kinds[lesion["category_id"]]: (lesion["bbox"], lesion["area"]) for lesion in coco["annotations"]}
    assert found == {"=cavity": ([10, 5.5, 20, 14.5], 290), "scar": ([1, 1, 8, 6], 24)}


def test_the_de_identified_form_holds_labels_and_nothing_about_anyone(tmp_path, annotated, command):
    for name in ("labels.csv", "coco.json"):
        assert command("labels", "export", tmp_path / "out" / name, "--de-identified") == 0
    rows = rows_of(tmp_path / "out" / "labels.csv")
    assert sorted((row["label"], row["age_band"]) for row in rows) == [
        ("normal", "80 or more"),
        ("tb", ""),
        ("tb", ""),
        ("unsure", ""),
    ]
    text = "".join(path.read_text() for path in (tmp_path / "out").glob("*.*"))
    assert not any(secret in text for secret in ("Secret", "films", "1+1", "2024-", "yes"))


def test_an_export_does_not_tell_hiv_from_another_risk(tmp_path, command, new_desk, monkeypatch, capsys):
    little_films(tmp_path, 2)
    labels = sheet(tmp_path / "l.csv", "path,label,hiv,contact,previous_tb\n0.png,tb,yes,no,no\n1.png,tb,no,yes,no\n")
    assert command("labels", "import", labels, "--dry-run") == command("labels", "import", labels) == 0
    out = tmp_path / "out.csv"
    assert command("labels", "export", out) == 0
    first, second = ({**row, "path": "", "study_id": ""} for row in rows_of(out))
    assert (first, first["clinical_risk_factor"]) == (second, "yes")
    assert "hiv" not in "".join(capsys.readouterr()).replace(str(tmp_path), "").casefold()
    monkeypatch.setenv("TBDESK_HOME", str(tmp_path / "other"))
    assert command("labels", "import", out) == 0
    facts = [study.facts for study in new_desk(tmp_path / "other").records.studies.values()]
    assert [(each.hiv, each.other_risk) for each in facts] == [(None, True)] * 2


def test_a_labels_sheets_facts_go_to_the_person_of_a_screened_film(tmp_path, desk):
    little_films(tmp_path, 1)
    [study] = studies_in(desk, tmp_path)
    labels = sheet(tmp_path / "l.csv", "path,label,patient_id,age,cough,Xpert\n0.png,tb,P1,40,yes,MTB detected low\n")
    plan_labels(desk, labels, "tb", Choices()).apply()
    chart = desk.people.chart_of(study.id)
    assert (chart.person.patient_id, chart.visits[0].cough, chart.tests[0].grade) == ("P1", True, "low")
    export_labels(desk.records, tmp_path / "out.csv", "tb")
    assert [plan_labels(desk, path, "tb", Choices()).changes for path in (labels, tmp_path / "out.csv")] == [[], []]


def test_other_annotators_fill_gaps_and_each_ones_labels_are_kept(tmp_path, desk):
    little_films(tmp_path, 5)
    studies = studies_in(desk, tmp_path)
    for study, label in zip(studies, ("tb", "tb", "normal", "normal"), strict=False):
        desk.editor.set([study], "label:tb", label)

    def merge(*labels):
        rows = "".join(f"/pc/{study.id}.png,{label},{study.id}\n" for study, label in zip(studies, labels, strict=True))
        plan = plan_labels(desk, sheet(tmp_path / "l.csv", f"path,label,study_id\n{rows}"), "tb", Choices(), True)
        plan.apply()
        return plan

    plan = merge("tb", "normal", "normal", "normal", "tb")
    assert plan.conflicts == ["1.png: tb here, normal there"]
    assert "kappa 0.50" in plan.notes[-1]
    third = ("tb", "unsure", "normal", "normal", "normal")
    assert (len(merge(*third).conflicts), merge(*third).changes) == (2, [])
    assert [study.fields["label:tb"] for study in studies] == ["tb", "tb", "normal", "normal", "tb"]
    assert sorted(other_labels(studies[1].fields, "tb").values()) == ["normal", "unsure"]


def test_one_sheet_may_hold_several_annotators_and_they_survive_an_export(tmp_path, desk, new_desk):
    little_films(tmp_path, 1)
    labels = sheet(tmp_path / "l.csv", "path,label,annotator\n0.png,tb,A\n0.png,normal,B\n0.png,unsure,C\n")
    plan_labels(desk, labels, "tb", Choices()).apply()
    export_labels(desk.records, tmp_path / "out.csv", "tb")
    plan_labels(other := new_desk(tmp_path / "other"), tmp_path / "out.csv", "tb", Choices()).apply()
    fields = fields_by_name(other)["0.png"]
    assert (fields["label:tb"], other_labels(fields, "tb")) == ("tb", {"A": "tb", "B": "normal", "C": "unsure"})


BOX, TRIANGLE = Lesion("cavity", ((10, 5), (30, 20))), Lesion("scar", ((1, 1), (9, 1), (1, 7)))
COCO = {
    "images": [{"id": 1, "file_name": "0.png", "width": 80, "height": 60}, {"id": 2, "file_name": "1.png"}],
    "categories": [{"id": 5, "name": "Cavity"}, {"id": 6, "name": "scar"}],
    "annotations": [
        {"image_id": 1, "category_id": 5, "bbox": [20, 10, 40, 30], "segmentation": []},
        {"image_id": 1, "category_id": 6, "bbox": [2, 2, 16, 12], "segmentation": [[2, 2, 18, 2, 2, 14]]},
    ],
}
LABELME = {
    "imagePath": "..\\images\\0.png",
    "imageWidth": 40,
    "imageHeight": 30,
    "shapes": [
        {"label": "cavity", "shape_type": "rectangle", "points": [[30, 20], [10, 5]]},
        {"label": "scar", "shape_type": "polygon", "points": TRIANGLE.points},
        {"label": "tip", "shape_type": "point", "points": [[3, 3]]},
    ],
}
VOC = """<annotation><filename>0.png</filename><size><width>40</width><height>30</height></size>
<object><name>cavity</name><bndbox><xmin>11</xmin><ymin>6</ymin><xmax>30</xmax><ymax>20</ymax></bndbox></object>
<object><name>scar</name><polygon><x1>1</x1><y1>1</y1><x2>9</x2><y2>1</y2><x3>1</x3><y3>7</y3></polygon></object>
</annotation>"""


@pytest.mark.parametrize("whole_folder", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "note"),
    [("c.json", json.dumps(COCO), "scaled"), ("0.json", json.dumps(LABELME), "point shapes"), ("0.xml", VOC, "VOC")],
    ids=["coco", "labelme", "voc"],
)
def test_lesions_from_other_tools(tmp_path, desk, name, text, note, whole_folder):
    little_films(tmp_path / "images", 2)
    (tmp_path / "annotations").mkdir()
    file = sheet(tmp_path / "annotations" / name, text)
    plan = plan_labels(desk, tmp_path if whole_folder else file, "tb", Choices())
    plan.apply()
    assert (plan.problems, note in " ".join(plan.notes)) == ([], True)
    assert unpack_lesions(fields_by_name(desk)["0.png"]["lesions"]) == [BOX, TRIANGLE]
    assert plan_labels(desk, file, "tb", Choices()).changes == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(LABELME | {"imageWidth": 30, "imageHeight": 40}), "drawn on a picture of 30 x 40"),
        (json.dumps(LABELME | {"imagePath": "gone.png"}), "there is no file"),
        (json.dumps(COCO | {"images": []}), "which it does not list"),
        (json.dumps(COCO)[:-9], "damaged"),
    ],
    ids=["turned", "missing", "unlisted", "cut"],
)
def test_lesions_that_cannot_be_placed_are_named(tmp_path, desk, text, cause):
    little_films(tmp_path, 1)
    plan = plan_labels(desk, sheet(tmp_path / "a.json", text), "tb", Choices())
    assert (cause in plan.problems[0], plan.changes) == (True, [])


def test_kappa_agrees_with_scikit_learn():
    first, second = np.random.default_rng(0).choice(["a", "b", "c"], (2, 50), p=[0.6, 0.3, 0.1])
    assert cohens_kappa(list(zip(first, second, strict=True))) == pytest.approx(cohen_kappa_score(first, second))
    assert cohens_kappa([]) is cohens_kappa([("a", "a")]) is None


def test_a_path_that_no_file_could_have_is_named(tmp_path, desk):
    plan = plan_labels(desk, sheet(tmp_path / "l.csv", f"path,label\n{'x' * 300}/a.png,tb\n"), "tb", Choices())
    assert "there is no file" in plan.problems[0]


@pytest.mark.parametrize(
    ("corners", "bounds"),
    [
        ("1.5;2;1,300.5;1,400", [(1.5, 2, 1300.5, 1400)]),
        ("1,5;2;1.300,5;1.400", [(1.5, 2, 1300.5, 1400)]),
        ("1.125;2;30;40", [(1.125, 2, 30, 40)]),
        ("1;2;30;1,400", []),
    ],
)
def test_a_boxs_thousands_are_settled_by_its_sheet_or_named(tmp_path, corners, bounds):
    found = read_labels(sheet(tmp_path / "boxes.csv", f"path;x0;y0;x1;y1\na.png;{corners}\n"), "tb")
    assert [row.lesions[0].bounds for row in found.rows] == bounds
    assert bounds or "could be thousands" in found.problems[0]
