"""Sheets as clinics and laboratories keep them."""

# ruff: noqa: E501, RUF001

import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from tbdesk.domain.errors import UserError
from tbdesk.sheets import cells, dates, laboratory
from tbdesk.sheets.headers import Choices, column_for, header_key
from tbdesk.sheets.label_sheets import read_patients
from tbdesk.sheets.row_tests import StatedTest
from tbdesk.sheets.tables import read_sheet, write_for_excel, write_sheet
from tbdesk.sheets.words import section
from tbdesk.sheets.workbooks import shown_number


def workbook(path, tabs, edit=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in tabs.items():
        tab = book.create_sheet(title)
        for row in rows:
            tab.append(row)
    if edit:
        edit(book.worksheets[0])
    book.save(path)
    return path


@pytest.fixture
def read(tmp_path):
    """Reads CSV text, or a workbook's tabs."""

    def run(content, edit=None, encoding="utf-8", choices=None):
        if isinstance(content, str):
            (path := tmp_path / "s.csv").write_bytes(content.encode(encoding))
        else:
            path = workbook(tmp_path / "s.xlsx", content, edit)
        return read_patients(path, choices)

    return run


def fields(found):
    assert found.problems == []
    return {row.fields.pop("patient_id"): row.fields for row in found.rows}


def results(found):
    assert found.problems == []
    return {row.fields["patient_id"]: [test.result for test in row.tests] for row in found.rows}


def said(found):
    return "\n".join([*found.layout.describe(), *found.notes, *found.problems])


def test_every_tab_is_read_and_one_without_a_header_is_named(read):
    found = read(
        {
            "Read me": [["Fill in one tab a day"]],
            "Mon": [["patient_id", "lab_result"], ["A", "negative"]],
            "Tue": [["Tuesday"], [], ["Xpert result", "Patient no."], ["MTB detected", "B"]],
            "Wed": [["MRN003", "Xpert", "positive"]],
        }
    )
    assert results(found) == {"A": ["negative"], "B": ["positive"]}
    assert found.rows[1].place == "s.xlsx, tab “Tue”, row 4"
    assert "no header was found there: s.xlsx, tab “Read me”" in said(found)
    assert [place for place, _ in found.unread_positives()] == ["s.xlsx, tab “Wed”, row 1"]


def test_a_second_table_on_one_tab_has_its_own_columns(read):
    found = read("ID,Cough,Fever\nID001,yes,no\nTotal,1,0\n\nID,Fever,Cough\nID002,yes,no\nPrepared by the nurse\n")
    assert fields(found) == {"ID001": {"cough": "yes", "fever": "no"}, "ID002": {"cough": "no", "fever": "yes"}}
    assert ("row 3" in said(found), "row 7" in said(found)) == (True, True)


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7, "000", "007"),
        (1234, "000", "1234"),
        (7, '"TB-"0000', "TB-0007"),
        (12345, "000\\-000", "012-345"),
        (7, '"P"General', "P7"),
        (7, "[Blue]00_);(00)", "07"),
        (18, '0" months"', "18 months"),
        (0, '"Yes";;"No"', "No"),
        (1234, "#,##0.00", "1234"),
        (14.6, "0", "14.6"),
        (123456789012.0, "General", "123456789012"),
    ],
)
def test_a_number_is_read_as_its_format_shows_it(value, number_format, shown):
    assert shown_number(value, number_format) == shown


def test_merged_cells_formats_and_serials_in_a_workbook(read):
    def edit(tab):
        tab["A2"].number_format = "000"
        tab.merge_cells("B2:B3")
        tab.row_dimensions[3].hidden = True

    rows = [["patient_id", "contact", "date"], [7, "yes", datetime.datetime(2026, 3, 4, 9)], [7, None, 46085]]
    both = {"contact": "yes", "date": "2026-03-04"}
    assert fields(read({"Day": rows}, edit)) == {"007": both, "7": both}


def test_cells_that_excel_has_not_worked_out_or_has_spoiled_are_named(read):
    rows = [
        ["patient_id", "lab_result"],
        ["A", '=IF(1,"positive")'],
        ["B", "#REF!"],
        [datetime.date(2026, 3, 1), "neg"],
    ]
    found = read({"Day": [*rows, ["1.23457E+11", "neg"]]})
    assert found.rows == []
    for problem, cause in zip(found.problems, ("no stored value", "#REF!", "Excel has turned", "E+11"), strict=True):
        assert cause in problem


def test_a_formula_gives_its_stored_value(tmp_path):
    plain = workbook(tmp_path / "a.xlsx", {"Day": [["patient_id", "cough", "fever"], ["A", "=X1", "=X2"]]})
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as target:
        for name in source.namelist():
            data = source.read(name).replace(b'r="B2"><f>X1</f><v />', b'r="B2" t="str"><f>X1</f><v>yes</v>')
            target.writestr(name, data.replace(b'r="C2"', b'r="C2" t="str"'))
    assert fields(read_patients(tmp_path / "b.xlsx")) == {"A": {"cough": "yes"}}


def test_only_the_cells_that_a_workbook_has_are_held(read):
    def edit(tab):
        for row in range(2, 202):
            tab.cell(row, 16384, "x")

    found = read({"Day": [["patient_id", "cough"], *([f"P{number}", "no"] for number in range(200))]}, edit)
    assert sum(len(row.cells) for row in found.layout.tables[0].rows) == 600
    assert "Left out of s.xlsx: column XFD" in said(found)


@pytest.mark.parametrize(
    ("field", "titles"),
    {
        "patient_id": "Patient ID|PatientID|Patient No.|MRN|ID|N° dossier|Código del paciente|Nº do processo|№ карты",
        "name": "Full name|Nom et prénom|Nombre del paciente|Nome completo|Ф.И.О.",
        "age": "Age (yrs)|Âge|Edad (años)|Idade|Возраст, лет",
        "age_months": "Age (months)|Age in months|Âge (mois)|Edad en meses|Возраст (мес.)",
        "birth_date": "DOB|D.O.B.|Date of birth (dd/mm/yyyy)|Né(e) le|Fecha de nacimiento|Дата рождения|Год рождения",
        "cough": "Cough|Cough > 2 weeks?|Cough (Y/N)|Productive cough|Toux de plus de 2 semaines|Tos|Tosse|Кашель",
        "night_sweats": "Drenching night sweats|Sueurs nocturnes|Sudoración nocturna|Suores noturnos|Ночная потливость",
        "weight_loss": "Wt loss|Perte de poids|Pérdida de peso|Perda de peso|Потеря веса",
        "hiv": "HIV result|HIV status|HIV+|Statut VIH|Résultat du test VIH|Resultado VIH|ВИЧ-статус|ВИЧ-инфекция",
        "previous_tb": "Previously treated|History of TB|Ever treated for TB?|Antécédents de TB|TB previa|Ранее лечился",
        "contact": "TB contact|Household contact of a TB case|Contacto TB|Contato com TB|Контакт с больным ТБ",
        "lab_result": "Xpert result|GeneXpert|Xpert MTB/RIF|Smear 2|Résultat Xpert|Baciloscopía|Результат посева",
        "resistance": "RIF resistance|RIF|Résistance à la rifampicine|Устойчивость к рифампицину",
        "lab_date": "Result date|Date of Xpert result|Fecha del resultado|Дата анализа",
        "specimen": "Sample ID|Lab no.|Numéro d'échantillon|Номер образца",
        "phone": "Contact number|Tél.|Телефон",
        "": "Bed net|HIV test date|HIV tested|Partner's HIV status|HIV-|No cough|Emergency contact|Malaria result|"
        "X-ray result|Previous Xpert result|Age group|No.|Mother's name|Xpert done|Treatment",
    }.items(),
)
def test_a_registers_own_headers(read, field, titles):
    known = read("patient_id,age\n").layout.fields
    found = {title: column_for(0, title, known, Choices()).field for title in titles.split("|")}
    assert found == dict.fromkeys(found, field)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "Patient ID,Name,Age,Sex,Cough,HIV result,Xpert\nA,{},18/12,F,Yes,Non-reactive,MTB DETECTED LOW\n",
            "utf-8-sig",
        ),
        ("Patient ID\tName\tAge\tSex\tCough\tHIV\tXpert\r\nA\t{}\t1y 6m\tgirl\t3 weeks\tneg\tLow\r\n", "utf-16"),
        (
            "N° patient;Nom;Âge;Sexe;Toux;VIH;Résultat Xpert\nA;{};18 mois;Féminin;Oui;Négatif;MTB détecté faible\n",
            "cp1252",
        ),
        ("ID;Nombre;Edad;Sexo (H/M);Tos;VIH;Xpert\nA;{};1 año y 6 meses;M;Sí;No reactivo;Detectado bajo\n", "cp1252"),
        ("ID;Nome;Idade;Sexo;Tosse;HIV;TRM-TB\nA;{};1,5;Feminino;Sim;Não reagente;Detectado baixo\n", "cp1252"),
        ("ID;ФИО;Возраст;Пол;Кашель;ВИЧ;Xpert\nA;{};18 мес.;Ж;да;отр.;МБТ обнаружены, низкий\n", "cp1251"),
    ],
)
def test_one_register_in_five_languages_and_excels_encodings(read, text, encoding):
    name = "Иванова Алёна" if encoding == "cp1251" else "Zoë Conceição Núñez"
    found = read(text.format(name), encoding=encoding)
    assert found.rows[0].tests == [StatedTest("Xpert", result="positive", grade="low")]
    assert fields(found) == {"A": {"name": name, "age": "1.5", "sex": "F", "cough": "yes", "hiv": "no"}}


def test_two_rows_of_headers_keep_an_hiv_result_from_the_laboratory(read):
    def merge(tab):
        for cells_ in ("A1:A2", "B1:C1", "D1:E1"):
            tab.merge_cells(cells_)

    rows = [["Patient ID", "HIV", "", "Xpert", ""], ["", "Date", "Result", "Date", "Result"]]
    rows.append(["A", "2026-01-01", "positive", "2026-03-04", "negative"])
    below = ",HIV,,Xpert,\nPatient ID,Date,Result,Date,Result\n" + ",".join(rows[2])
    for found in (read({"Day": rows}, merge), read("\n".join(map(",".join, rows))), read(below)):
        assert found.rows[0].tests == [StatedTest("Xpert", result="negative", date="2026-03-04")]
        assert fields(found) == {"A": {"hiv": "yes"}}


def test_a_row_of_groups_is_no_header(read):
    rows = [["Patient", "", "Symptoms", ""], ["ID", "Age", "Cough", "Fever"], ["A", 30, "yes", "no"]]
    found = read({"Day": rows}, lambda tab: [tab.merge_cells(cells_) for cells_ in ("A1:B1", "C1:D1")])
    assert fields(found) == {"A": {"age": "30", "cough": "yes", "fever": "no"}}


def test_a_columns_cells_settle_what_its_header_leaves_open(read):
    text = "ID,Contact,HIV test,Result,Fever,Sweats,Sex (1=male; 2=female),Symptoms\n"
    found = read(text + 'A,0700 000001,yes,Abnormal,x,✓,2,"cough, chest pain"\nB,,no,Normal,,x,1,none\n')
    assert "Left out of s.csv: column C, Result" in said(found)
    assert fields(found) == {
        "A": {"phone": "0700 000001", "sex": "F"}
        | dict.fromkeys(("fever", "night_sweats", "symptoms", "cough"), "yes"),
        "B": {"night_sweats": "no", "sex": "M", "symptoms": "no"},
    }


def test_a_loose_header_for_the_person_is_read_by_its_cells(read):
    found = read("Paciente,On ART,Previous TB\nA,yes,Yes (2019)\nB,no,no\n")
    assert fields(found) == {"A": {"hiv": "yes", "previous_tb": "yes"}, "B": {"previous_tb": "no"}}
    assert read("Patient,Age\nImara Test,30\n").rows[0].fields == {"name": "Imara Test", "age": "30"}
    assert fields(read("Study ID,Age\nKE-01,30\n")) == {"KE-01": {"age": "30"}}


def test_the_user_can_assign_a_column_or_leave_one_out(read):
    text = "Folio,Kikohozi,Fever\nA,yes,yes\n"
    with pytest.raises(UserError, match="It has: Folio, Kikohozi, Fever"):
        read(text)
    chosen = Choices({header_key("FOLIO"): "patient_id", header_key("Kikohozi"): "cough", header_key("Fever"): ""})
    assert fields(read(text, choices=chosen)) == {"A": {"cough": "yes"}}


def test_hiv_is_never_named_and_looks_like_any_other_risk(read):
    texts = {
        said(read(f"patient_id,{title},HIV test date\nA,yes,2026-01-01\nB,HIV maybe,\n"))
        for title in ("HIV status", "TB contact", "Previous TB")
    }
    assert len(texts) == 1
    assert "hiv" not in texts.pop().casefold()


@pytest.mark.parametrize(
    ("meaning", "texts"),
    {
        ("positive", "", ""): "MTB DETECTED|Positive|MTB+|Growth|Détecté|МБТ обнаружены|Positivo|+ve",
        ("positive", "very_low", "sensitive"): "MTB DETECTED VERY LOW;Rif Resistance NOT DETECTED|"
        "MTB détecté très faible, résistance à la rifampicine non détectée|Detectado muito baixo, sensível à rifampicina",
        (
            "positive",
            "",
            "sensitive",
        ): "MTB detected, no RIF resistance detected|MTB+/RIF-|MTB detected - Rif sensitive|T",
        ("positive", "", "resistant"): "MTB DETECTED; RIF RESISTANCE DETECTED|RIF resistance detected, MTB detected|RR|"
        "MTB+ RIF+|MTB detectado, resistente a rifampicina|МБТ выявлены, устойчивость к рифампицину выявлена",
        ("positive", "high", "indeterminate"): "MTB DETECTED HIGH; Rif Resistance INDETERMINATE",
        ("positive", "2+", ""): "2+|++|AFB 2+|Positive (2+)|+2",
        ("positive", "scanty", ""): "Scanty|scanty 3|1-9 AFB|4 AFB/100 fields",
        ("trace", "", ""): "MTB Trace DETECTED|Traces|Trazas|Traços|следы",
        ("negative", "", ""): "MTB NOT DETECTED|No AFB seen|AFB not seen|No growth|MTB-|Non détecté|No detectado|"
        "Não detectado|не обнаружено|Xpert MTB/RIF: negative|N|No MTB detected",
        ("invalid", "", ""): "ERROR|Error 5007|NO RESULT|INVALID|Contaminated|Erreur|ошибка|Indeterminate",
        ("pending", "", ""): "Pending|En attente|Pendiente",
        ("", "", ""): "Not done|n/a|-",
    }.items(),
)
def test_the_laboratorys_own_words(meaning, texts):
    found = {text: laboratory.read_result(text, "xpert")[:3] for text in texts.split("|")}
    assert found == dict.fromkeys(found, meaning)


@pytest.mark.parametrize(
    "text",
    [
        "yes",
        "no",
        "1",
        "positive?",
        "not negative",
        "MTB detected, no growth",
        "No AFB, MTB detected",
        "pos/neg",
        "RIF",
    ],
)
def test_a_doubtful_result_is_never_guessed(text):
    with pytest.raises(ValueError, match="is not a result"):
        laboratory.read_result(text)


def test_a_row_may_hold_several_tests(read):
    text = "ID,Lab no,Smear 1,Smear 2,Xpert,Xpert date,RIF resistance\n"
    found = read(text + "A,7,0,1+,Detected,2026-03-04,Detected\nB,8,,,Not detected,,No\nC,9,,,,,\n")
    assert [row.tests for row in found.rows] == [
        [
            StatedTest("Smear", "7", result="negative"),
            StatedTest("Smear", "7", result="positive", grade="1+"),
            StatedTest("Xpert", "7", result="positive", date="2026-03-04", rifampicin="resistant"),
        ],
        [StatedTest("Xpert", "8", result="negative")],
        [StatedTest("", "9", result="pending")],
    ]


def test_a_result_in_the_wrong_column_is_used_or_named(read):
    assert results(read("patient_id,lab_test\nA,Xpert MTB DETECTED HIGH\n")) == {"A": ["positive"]}
    assert "both negative and positive" in said(read("patient_id,lab_test,lab_result\nA,Xpert detected,negative\n"))
    assert "stands in Matokeo" in read("patient_id,age,Matokeo\nA,30,MTB detected low\n").problems[0]


@pytest.mark.parametrize(
    "text",
    "2026-03-04|2026/3/4 10:30|2026-03-04T23:10:00+05:30|20260304|04.03.2026|4 Mar 2026|04-Mar-26|March 4th, 2026|"  # noqa: SIM905
    "4 mars 2026|4 de marzo de 2026|4 de março de 2026|4 марта 2026 г.|46085|46085.5".split("|"),
)
def test_a_date_as_people_write_it(text):
    assert dates.iso_date(text) == "2026-03-04"


@pytest.mark.parametrize("text", ["260304", "04/03/2026", "04032026", "40326", "26-03-04", "March 2026", "31/02/2026"])
def test_a_date_that_could_be_two_or_is_none_is_named(text):
    with pytest.raises(ValueError, match=text):
        dates.iso_date(text)


def test_a_sheet_its_header_or_the_user_may_settle_a_dates_order(read):
    def first_date(text, **options):
        return fields(read(text, **options))["A"]["date"]

    assert first_date("ID,date\nA,04/03/2026\nB,03/25/2026\n") == "2026-04-03"
    assert first_date("ID,date,DOB\nA,04/03/2026,17/05/80\n") == "2026-03-04"
    assert first_date("ID,Date (dd/mm/yyyy)\nA,04/03/2026\n") == "2026-03-04"
    assert first_date("ID,Fecha\nA,04/03/2026\n") == "2026-03-04"
    assert first_date("ID,date\nA,04/03/2026\n", choices=Choices(day_first=False)) == "2026-04-03"


def test_ages_and_birth_dates(read):
    found = read("ID,Age (years),Age (months),DOB\nA,2,6,\nB,,18,\nC,2,30,\nD,,,17/05/50\nE,,,1986\nF,14.999,,\n")
    assert [next(iter(row.values())) for row in fields(found).values()] == [
        *("2.5", "1.5", "2", "1950-05-17", "1986", "14.99")
    ]


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (cells.age, "-3"),
        (cells.age, "1984"),
        (cells.age, "10-14"),
        (cells.age, "<5"),
        (cells.yes_or_no, "-1"),
        (cells.yes_or_no, "no?"),
        (cells.yes_or_no, "x"),
        (cells.sex, "1"),
        (cells.number, "nan"),
    ],
)
def test_a_doubtful_value_is_never_guessed(parse, text):
    with pytest.raises(ValueError, match=r"“.*”"):
        parse(text)


def test_a_number_with_its_thousands_marked():
    assert {cells.number(text) for text in ("1,100.25", "1.100,25", "1\xa0100,25", "1100,25")} == {1100.25}


def test_csv_for_people_opens_in_excel_and_its_text_stays_text(tmp_path):
    rows = [["Núñez", "=1+1"], ["Иванов", "+254 700 000001"]]
    write_for_excel(tmp_path / "people.csv", ("name", "phone"), rows)
    write_sheet(tmp_path / "results.csv", ("name", "phone"), rows)
    plain = (tmp_path / "results.csv").read_bytes()
    assert plain.decode().startswith("name,phone\r\nNúñez,'=1+1\r\n")
    assert (tmp_path / "people.csv").read_bytes() == b"\xef\xbb\xbf" + plain
    assert [list(row.cells.values()) for row in read_sheet(tmp_path / "people.csv", ("name",), ("phone",))] == rows


_TITLES = [
    *("Name", "Age", "Age (months)", "DOB", "Sex", "Date", "Cough", "Symptoms", "HIV result", "Previous TB", "Contact"),
    *("Xpert result", "Smear", "Result", "lab_test", "lab_date", "specimen", "resistance", "Grade", "Phone", "Bed net"),
]
_WORDS = sorted(
    {
        spelling.strip().rstrip("*")
        for name in ("answers", "laboratory", "units", "months")
        for spellings in section(name).values()
        for spelling in spellings.split(",")
    }
)
_CELLS = st.one_of(
    st.lists(st.sampled_from(_WORDS), min_size=1, max_size=3).map(" ".join),
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Cn"]), max_size=8),
    st.text("0123456789/.-+e ", max_size=10),
    st.dates().map(str),
)


@seed(14)
@settings(max_examples=200, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(_TITLES) | _CELLS, _CELLS, st.booleans())
def test_no_cell_gives_a_traceback_or_is_dropped_without_a_word(tmp_path, title, cell, as_workbook):
    rows = [["patient_id", "village", title], ["P1", "Here", cell]]
    if as_workbook:
        try:
            path = workbook(tmp_path / "s.xlsx", {"Day": rows})
        except openpyxl.utils.exceptions.IllegalCharacterError:
            return
    else:
        csv.writer(text := io.StringIO()).writerows(rows)
        (path := tmp_path / "s.csv").write_text(text.getvalue(), encoding="utf-8", newline="")
    try:
        found = read_patients(path)
    except UserError as error:
        assert "two columns" in str(error)  # noqa: PT017
        return
    [table] = found.layout.tables
    text = table.rows[0].cells.get(2, "")
    column = next((column for column in table.columns if column.position == 2), None)
    is_used = any(row.tests or row.path or row.study_id or row.mask or len(row.fields) > 2 for row in found.rows)
    is_named = "row 2" in said(found) or (column and not column.field and column.public_name in said(found))
    assert is_used or is_named or cells.is_unknown(text) or _says_that_nothing_is_known(column, text), (
        "the cell was dropped"
    )


def _says_that_nothing_is_known(column, text):
    if column.field in ("lab_result", "grade", "resistance"):
        reader = laboratory.read_resistance if column.field == "resistance" else laboratory.read_result
        return reader(text)[:3] == ("", "", "")
    return column.field == "hiv" and cells.yes_or_no(text, "hiv") == ""


@pytest.mark.parametrize(
    "name", ["HIV", "Malaria RDT", "Xpert HIV-1 Viral Load", "TB skin test", "IGRA", "Blood culture", "CXR"]
)
@pytest.mark.parametrize("result", ["Detected", "negative"])
def test_a_test_of_something_else_is_no_tb_result(read, name, result):
    found = read(f"Patient ID,Cough,Assay,Result\nA,yes,{name},{result}\nB,no,Xpert MTB/RIF,negative")
    other, tb = found.rows
    assert (other.tests, other.fields["cough"], tb.tests[0].result) == ([], "yes", "negative")
    assert other.fields.get("hiv") == ("yes" if "HIV" in name and result == "Detected" else None)
    assert ["not a test for TB" in note and "HIV" not in note for note in found.notes] == [True]


def test_a_bare_result_is_about_what_its_tab_or_header_names(read):
    rows = [["Patient ID", "Age", "Result"], ["A", 30, "Positive"]]
    tabs = {
        "HIV testing": rows,
        "Malaria": rows,
        "TB-HIV screening": rows,
        "Day 1": [["Patient ID", "Age", "Screening result"], rows[1]],
    }
    assert [(len(row.tests), row.fields.get("hiv")) for row in read(tabs).rows] == [
        (0, "yes"),
        (0, None),
        (1, None),
        (0, None),
    ]


@pytest.mark.parametrize("header", ["Urine LAM result", "LAM", "TB-LAMP", "LPA result"])
def test_other_tb_tests_are_read(read, header):
    assert [test.result for test in read(f"Patient ID,{header}\nA,positive").rows[0].tests] == ["positive"]


def test_a_result_inside_a_remark_is_not_passed_over(read):
    remarks = [
        "repeat: MTB detected RIF resistance detected",
        "mother TB positive",
        "repeat: MTB not detected",
        "TB clinic",
    ]
    found = read("Patient ID,Age,Remarks\n" + "\n".join(f"A,30,{remark}" for remark in remarks))
    assert (["row 2" in problem for problem in found.problems], len(found.rows)) == ([True], 3)


@pytest.mark.parametrize(
    "row", ["Week 2,,", ",Semaine 2,", "March 2026,,", "2-я неделя,2-я неделя,", "DAY 3 (cont.),,"]
)
def test_a_subheading_is_named_and_is_nobody(read, row):
    found = read(f"ID,Name,Cough\nA,Imara Test,no\n{row}\nID,Name,Cough\nB,Sam Okelo,yes\n")
    assert (list(fields(found)), found.notes) == (["A", "B"], ["Left out, as a heading or a total: s.csv, row 3"])


def test_a_bare_id_or_name_is_no_subheading(read):
    found = read("ID,Name,Cough\nTB 12,,\n17,,\n17 2026,,\nMAR-12,,\n,April,\n,Sam Day,\nWard 2,,yes\n")
    assert (len(found.rows), found.notes) == (7, [])


def test_a_test_with_an_unknown_name_is_refused_by_name(read):
    found = read("ID,Test,Result\nA,Dengue NS1,positive\nB,Stool O&P,negative\n")
    assert (found.rows, "“Dengue NS1”" in found.problems[0], "add “TB”" in found.problems[1]) == ([], True, True)


def test_a_blank_test_name_and_one_that_shows_tb_are_tb_tests(read):
    names = ["", "n/a", "Sputum", "FluoroType MTB", "BD MAX TB", "ПЦР", "Bacilloscopie", "LJ", "Other"]
    rows = [f"P{number},{name},positive" for number, name in enumerate(names)] + ["Q,BD MAX,MTB detected"]
    assert list(results(read("\n".join(["ID,Test,Result", *rows]))).values()) == [["positive"]] * 10
    exported = read(f"study_id,path,patient_id,lab_test,lab_result\n{'a' * 20},a.png,A,BD MAX,positive\n")
    assert results(exported) == {"A": ["positive"]}


def test_nd_is_not_done_for_a_smear_and_is_asked_about_for_xpert(read):
    assert results(read("ID,Smear,Culture\nA,ND,N/D\nB,(-),MTBC\n")) == {"A": [], "B": ["negative", "positive"]}
    assert ["“not detected” or “not done”" in each for each in read("ID,Xpert\nA,ND\nB,n/d\n").problems] == [True] * 2


def test_short_forms_from_the_ward_and_the_laboratory(read):
    found = read("ID,Cough,Xpert,RIF\nA,3/52,MTB detected; Rif R,\nB,0/7,MTB detected Rif S,\nC,no,+ve,RS\n")
    stated = [(row.fields["cough"], row.tests[0].rifampicin) for row in found.rows]
    assert stated == [("yes", "resistant"), ("no", "sensitive"), ("no", "sensitive")]


def test_a_visit_in_the_wrong_century_is_refused(read):
    found = read("ID,DOB,Date\nA,1940-05-17,2026-03-02\nB,,1926-03-02\n")
    assert (len(found.rows), "1926-03-02 is too long ago" in found.problems[0]) == (1, True)
